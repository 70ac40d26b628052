package appclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/internal/httpauth"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
)

const timelineBestEffortKey = "yarn.timeline-service.client.best-effort"

// A webIssuer gets delegation tokens from the authentication filter of a web server.
type webIssuer struct {
	cfg    Config
	target url.URL
}

func timelineIssuer(cfg Config) *webIssuer {
	return &webIssuer{cfg, webclient.TimelineURL(cfg.Conf)}
}

// rmWebIssuer is that of the ResourceManager which answered last.
func (c *Client) rmWebIssuer() (*webIssuer, error) {
	urls, err := rpc.WebURLs(c.cfg.Conf)
	if err != nil {
		return nil, err
	}
	active := min(max(slices.Index(c.addresses, c.patient.Address()), 0), len(urls)-1)
	target, err := url.Parse(urls[active] + "/ws/v1/cluster/info")
	if err != nil {
		return nil, err
	}
	return &webIssuer{c.cfg, *target}, nil
}

func (t *webIssuer) GetToken(ctx context.Context, renewer string) (token records.Token, err error) {
	var reply struct {
		Token struct {
			URLString string `json:"urlString"`
		} `json:"Token"`
	}
	if err = t.call(ctx, http.MethodGet, url.Values{"op": {"GETDELEGATIONTOKEN"}, "renewer": {renewer}}, &reply); err == nil {
		token, err = writable.DecodeToken(reply.Token.URLString)
	}
	if err == nil {
		token.Service, err = rpc.TokenService(ctx, t.cfg.Conf, t.target.Host)
	}
	if err != nil {
		return records.Token{}, fmt.Errorf("get a token from %s: %w", &t.target, err)
	}
	return token, nil
}

func (t *webIssuer) RenewToken(ctx context.Context, token records.Token) (time.Time, error) {
	var reply struct {
		Expiry int64 `json:"long"`
	}
	err := t.call(ctx, http.MethodPut, url.Values{"op": {"RENEWDELEGATIONTOKEN"}, "token": {writable.EncodeToken(token)}}, &reply)
	return time.UnixMilli(reply.Expiry), failed(err, "renew", token)
}

func (t *webIssuer) CancelToken(ctx context.Context, token records.Token) error {
	err := t.call(ctx, http.MethodPut, url.Values{"op": {"CANCELDELEGATIONTOKEN"}, "token": {writable.EncodeToken(token)}}, nil)
	return failed(err, "cancel", token)
}

// call leaves the URL out of its errors, since it can hold the token.
func (t *webIssuer) call(ctx context.Context, method string, query url.Values, reply any) error {
	const maxReply = 1 << 20
	target := t.target
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return errors.New("its address is not a host and port")
	}
	base := webclient.Transport(t.cfg.Conf, t.cfg.Dial)
	defer base.CloseIdleConnections()
	response, err := httpauth.Transport(t.cfg.Identity, base, httpauth.Options{}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return webclient.Refusal(response)
	case reply == nil:
		return nil
	}
	return json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(reply)
}
