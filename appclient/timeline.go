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
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/httpauth"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
)

const timelineBestEffortKey = "yarn.timeline-service.client.best-effort"

// timelineWantsTokens is false for version 2, whose tokens come with heartbeats.
func timelineWantsTokens(c *conf.Config) bool {
	versions := c.Strings("yarn.timeline-service.versions")
	if len(versions) == 0 {
		versions = c.Strings("yarn.timeline-service.version")
	}
	return c.Bool("yarn.timeline-service.enabled") &&
		c.Trimmed("yarn.timeline-service.http-authentication.type") == "kerberos" &&
		slices.ContainsFunc(versions, func(v string) bool { return strings.HasPrefix(v, "1") })
}

// A timelineIssuer gets delegation tokens from the Timeline Service.
type timelineIssuer struct{ cfg Config }

func (t *timelineIssuer) address() string {
	if webclient.YARNScheme(t.cfg.Conf) == "https" {
		return t.cfg.Conf.Trimmed("yarn.timeline-service.webapp.https.address")
	}
	return t.cfg.Conf.Trimmed("yarn.timeline-service.webapp.address")
}

func (t *timelineIssuer) GetToken(ctx context.Context, renewer string) (token records.Token, err error) {
	var reply struct {
		Token struct {
			URLString string `json:"urlString"`
		} `json:"Token"`
	}
	if err = t.call(ctx, http.MethodGet, url.Values{"op": {"GETDELEGATIONTOKEN"}, "renewer": {renewer}}, &reply); err == nil {
		token, err = writable.DecodeToken(reply.Token.URLString)
	}
	if err == nil {
		token.Service, err = rpc.TokenService(ctx, t.cfg.Conf, t.address())
	}
	if err != nil {
		return records.Token{}, fmt.Errorf("get a token from the Timeline Service at %s (%s goes on without): %w", t.address(), timelineBestEffortKey, err)
	}
	return token, nil
}

func (t *timelineIssuer) RenewToken(ctx context.Context, token records.Token) (time.Time, error) {
	var reply struct {
		Expiry int64 `json:"long"`
	}
	err := t.call(ctx, http.MethodPut, url.Values{"op": {"RENEWDELEGATIONTOKEN"}, "token": {writable.EncodeToken(token)}}, &reply)
	return time.UnixMilli(reply.Expiry), failed(err, "renew", token)
}

func (t *timelineIssuer) CancelToken(ctx context.Context, token records.Token) error {
	err := t.call(ctx, http.MethodPut, url.Values{"op": {"CANCELDELEGATIONTOKEN"}, "token": {writable.EncodeToken(token)}}, nil)
	return failed(err, "cancel", token)
}

// call leaves the URL and the reply's body out of its errors, since either can hold the token.
func (t *timelineIssuer) call(ctx context.Context, method string, query url.Values, reply any) error {
	const maxReply = 1 << 20
	target := url.URL{Scheme: webclient.YARNScheme(t.cfg.Conf), Host: t.address(), Path: "/ws/v1/timeline/", RawQuery: query.Encode()}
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
		return errors.New("it answered " + response.Status)
	case reply == nil:
		return nil
	}
	return json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(reply)
}
