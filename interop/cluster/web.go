//go:build hadoop

package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/spnego"
)

// REST calls a daemon's web service as an administrator. A url that starts with
// a slash is on the active RM. The request and the reply are JSON; either may
// be nil, and a *string takes the reply as it is.
func (c *Cluster) REST(t testing.TB, method, url string, request, reply any) {
	t.Helper()
	if strings.HasPrefix(url, "/") {
		url = c.RM().WebURL + url
	}
	check(t, c.rest(t.Context(), method, url, request, reply))
}

func (c *Cluster) rest(ctx context.Context, method, url string, request, reply any) error {
	var body bytes.Buffer
	if request != nil {
		if err := json.NewEncoder(&body).Encode(request); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, url, &body)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json, */*;q=0.1")
	req.Header.Set("Content-Type", "application/json")
	resp, err := (&http.Client{Transport: asAdmin{c}, Timeout: patience}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return fmt.Errorf("cluster: %s %s: %w", method, url, err)
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("cluster: %s %s: %s: %s", method, url, resp.Status, text)
	}
	switch reply := reply.(type) {
	case nil:
	case *string:
		*reply = string(text)
	default:
		if err := json.Unmarshal(text, reply); err != nil {
			return fmt.Errorf("cluster: %s %s: %w in %s", method, url, err, text)
		}
	}
	return nil
}

// asAdmin authenticates each request, redirected ones too, as the administrator.
type asAdmin struct{ *Cluster }

func (c asAdmin) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if query := req.URL.Query(); c.KDC == nil && !query.Has("user.name") {
		query.Set("user.name", adminUser)
		req.URL.RawQuery = query.Encode()
	}
	if c.KDC != nil {
		if err := c.KDC.negotiate(req); err != nil {
			return nil, fmt.Errorf("SPNEGO: %w", err)
		}
	}
	return c.Transport.RoundTrip(req)
}

func (k *KDC) negotiate(req *http.Request) error {
	cfg, err := config.Load(k.Krb5Conf)
	if err != nil {
		return err
	}
	keys, err := keytab.Load(k.Keytab(adminUser))
	if err != nil {
		return err
	}
	admin := client.NewWithKeytab(adminUser, Realm, keys, cfg, client.DisablePAFXFAST(true))
	defer admin.Destroy()
	return spnego.SetSPNEGOHeader(admin, req, "HTTP/"+req.URL.Hostname())
}
