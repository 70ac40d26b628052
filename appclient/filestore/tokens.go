package filestore

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/spindle-yarn/spindle/internal/httpauth"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

var _ security.TokenIssuer = (*hdfs)(nil)

func (h *hdfs) authenticate(id *security.Identity) http.RoundTripper {
	return httpauth.Transport(id, h.direct, httpauth.Options{
		TokenKinds:   []string{h.tokenKind()},
		TokenService: h.tokenService,
		TokenInQuery: true,
		NoName:       id.HasKerberos(),
	})
}

// tokenKind and tokenService are what Java's file system for h.root looks for.
// The NameNode heeds neither, but the nodes find the token by them, and the
// ResourceManager finds by them where to renew it.
func (h *hdfs) tokenKind() string {
	switch h.root.Scheme {
	case "webhdfs":
		return "WEBHDFS delegation"
	case "swebhdfs":
		return "SWEBHDFS delegation"
	}
	return records.HDFSTokenKind
}

func (h *hdfs) tokenService(ctx context.Context) (string, error) {
	switch {
	case isNameservice(h.conf, h.root.Hostname()):
		return "ha-" + h.root.Scheme + ":" + h.root.Hostname(), nil
	case h.root.Scheme == "hdfs":
		return rpc.TokenService(ctx, h.conf, withRPCPort(h.root.Host))
	}
	return rpc.TokenService(ctx, h.conf, h.nameNodes[0])
}

// GetToken fetches a delegation token that renewer may renew.
func (h *hdfs) GetToken(ctx context.Context, renewer string) (records.Token, error) {
	token, err := h.getToken(ctx, renewer)
	return token, h.failed("get a delegation token for", "/", err)
}

func (h *hdfs) getToken(ctx context.Context, renewer string) (records.Token, error) {
	service, err := h.tokenService(ctx)
	if err != nil {
		return records.Token{}, err
	}
	var reply struct{ Token struct{ URLString string } }
	if err := h.call(ctx, get("GETDELEGATIONTOKEN", "/").with("renewer", renewer), &reply); err != nil {
		return records.Token{}, err
	}
	if reply.Token.URLString == "" {
		return records.Token{}, errors.New("the NameNode issues none, as it does not use Kerberos")
	}
	token, err := writable.DecodeToken(reply.Token.URLString)
	if err != nil {
		return records.Token{}, err
	}
	token.Kind, token.Service = h.tokenKind(), service
	return token, nil
}

// RenewToken extends a token's life and returns its new expiry. Only its renewer may.
func (h *hdfs) RenewToken(ctx context.Context, token records.Token) (time.Time, error) {
	renew := h.renewByWeb
	if h.hasRPC() {
		renew = h.renewByRPC
	}
	expiry, err := renew(ctx, token)
	return expiry, h.failed("renew a delegation token for", "/", err)
}

func (h *hdfs) renewByWeb(ctx context.Context, token records.Token) (time.Time, error) {
	var reply struct{ Long int64 }
	if err := h.call(ctx, put("RENEWDELEGATIONTOKEN", "/").with("token", writable.EncodeToken(token)), &reply); err != nil {
		return time.Time{}, err
	}
	return time.UnixMilli(reply.Long), nil
}

// cancelTimeout is generous, since a token that is not cancelled stays alive in a log.
const cancelTimeout = 15 * time.Second

// cancelMinted ends the token that a NameNode makes for each transfer of a
// Kerberos user. It would last a day, and DataNodes write it into their logs.
func (h *hdfs) cancelMinted(ctx context.Context, redirect *url.URL) {
	if minted := redirect.Query().Get("delegation"); h.id.Login() != nil && minted != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer cancel()
		_ = h.call(ctx, put("CANCELDELEGATIONTOKEN", "/").with("token", minted), nil) // the transfer stands either way
	}
}

// CancelToken ends a token. Its owner or its renewer may.
func (h *hdfs) CancelToken(ctx context.Context, token records.Token) error {
	op := put("CANCELDELEGATIONTOKEN", "/").with("token", writable.EncodeToken(token))
	err := h.call(ctx, op, nil)
	if op.replyLost && errors.Is(err, records.ErrInvalidToken) {
		return nil // the first try did it
	}
	return h.failed("cancel a delegation token for", "/", err)
}
