package filestore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/storetest"
	"github.com/spindle-yarn/spindle/internal/webtest"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// These tests script what real daemons do only when they fail. The tests under
// interop cover the rest.

var highlyAvailable = settings{
	"fs.defaultFS":                   "hdfs://ns",
	"dfs.ha.namenodes.ns":            "a, b",
	"dfs.namenode.rpc-address.ns.a":  "a:8020",
	"dfs.namenode.http-address.ns.b": "b:80",
}

var token = records.Token{
	Kind: records.HDFSTokenKind, Service: "ha-hdfs:ns",
	Identifier: []byte(strings.Repeat("i", 30)), Password: records.NewSecret([]byte(strings.Repeat("p", 20))),
}

func openOn(t *testing.T, hosts webtest.Hosts) filestore.Store {
	var credentials security.Credentials
	credentials.AddToken(token)
	store, _, err := filestore.Open(filestore.Config{
		Conf: conf.New(highlyAvailable), Identity: security.TokenIdentity(&credentials), Dial: hosts.Serve(t),
	}, "")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

func throw(w http.ResponseWriter, class, message string) {
	w.WriteHeader(http.StatusForbidden)
	_, _ = fmt.Fprintf(w, `{"RemoteException":{"javaClassName":%q,"message":%q}}`, class, message)
}

func status(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, `{"FileStatus":{"type":"FILE","length":3,"permission":"1644"}}`)
}

func redirectTo(origin string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, origin+r.RequestURI, http.StatusTemporaryRedirect)
	}
}

func TestNameNodeAddresses(t *testing.T) {
	single := settings{"fs.defaultFS": "hdfs://nn", "dfs.namenode.http-address": "web:1", "dfs.namenode.https-address": "0.0.0.0:2"}
	for _, tc := range []struct {
		base, more settings
		location   string
		want       []string
	}{
		{nil, nil, "hdfs://nn:9000", []string{"nn:9870"}},
		{single, nil, "hdfs://nn:8020", []string{"web:1"}},
		{single, nil, "hdfs://other", []string{"other:1"}},
		{single, nil, "swebhdfs://other:3", []string{"other:3"}},
		{single, settings{"dfs.http.policy": "HTTP_AND_HTTPS"}, "", []string{"web:1"}},
		{single, settings{"dfs.http.policy": "HTTP_AND_HTTPS", "hadoop.rpc.protection": "integrity"}, "", []string{"nn:2"}},
		{single, settings{"dfs.nameservices": "x", "dfs.namenode.rpc-address.x": "fed:1", "dfs.namenode.http-address.x": "fed:5"}, "hdfs://fed:1", []string{"fed:5"}},
		{highlyAvailable, nil, "", []string{"a:9870", "b:80"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var dialled []string
			store, _, err := filestore.Open(filestore.Config{
				Conf: conf.New(tc.base).With(tc.more), Identity: security.SimpleIdentity("ada"),
				Dial: func(_ context.Context, _, address string) (net.Conn, error) {
					dialled = append(dialled, address)
					return nil, errors.New("refused")
				},
			}, tc.location)
			require.NoError(t, err)
			_, err = store.Stat(t.Context(), "/")
			require.ErrorIs(t, err, records.ErrUnreachable)
			require.ErrorContains(t, err, tc.want[0])
			require.Equal(t, tc.want, slices.Compact(slices.Sorted(slices.Values(dialled))))
		})
	}
}

func TestTheActiveNameNodeIsFoundAtOnceAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		store := openOn(t, webtest.Hosts{"b:80": status, "a:9870": func(w http.ResponseWriter, _ *http.Request) {
			asked++
			throw(w, "java.lang.SecurityException", "Failed to obtain user group information: SecretManager$InvalidToken: StandbyException")
		}})
		began := time.Now()
		for range 3 {
			info, err := store.Stat(t.Context(), "/f")
			require.NoError(t, err)
			require.Equal(t, fs.ModeSticky|0o644, info.Mode)
		}
		require.Equal(t, 1, asked)
		require.Zero(t, time.Since(began))
	})
}

func TestAStalledNameNodeIsLeft(t *testing.T) {
	for name, start := range map[string]string{"before its reply": "", "within its reply": `{"FileStatus":`} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := openOn(t, webtest.Hosts{"b:80": status, "a:9870": func(w http.ResponseWriter, r *http.Request) {
					if start != "" {
						_, _ = io.WriteString(w, start)
						w.(http.Flusher).Flush()
					}
					<-r.Context().Done()
				}})
				short, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := store.Stat(short, "/f")
				require.ErrorIs(t, err, context.DeadlineExceeded)
				_, err = store.Stat(t.Context(), "/f")
				require.NoError(t, err)
			})
		})
	}
}

func TestARenameWhoseReplyWasLostSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openOn(t, webtest.Hosts{
			"a:9870": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			"b:80": func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPut {
					throw(w, "java.io.FileNotFoundException", "rename source is not found")
				} else {
					status(w, r)
				}
			},
		})
		require.NoError(t, store.Rename(t.Context(), "/a", "/b"))
		require.ErrorIs(t, store.Rename(t.Context(), "/a", "/b"), fs.ErrNotExist)
	})
}

func TestADeadDataNodeIsExcluded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openOn(t, webtest.Hosts{
			"a:9870": func(w http.ResponseWriter, r *http.Request) {
				if r.FormValue("excludedatanodes") == "dead" {
					redirectTo("http://live:1")(w, r)
				} else {
					redirectTo("http://dead:1")(w, r)
				}
			},
			"live:1": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "data") },
		})
		require.Equal(t, "data", storetest.Read(t, store, "/f", 0))
	})
}

func TestAShortUploadDoesNotGetTheName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ops []string
		store := openOn(t, webtest.Hosts{
			"a:9870": func(w http.ResponseWriter, r *http.Request) {
				if ops = append(ops, r.FormValue("op")); r.FormValue("op") == "CREATE" {
					redirectTo("http://dn:1")(w, r)
				} else {
					status(w, r)
				}
			},
			"dn:1": func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) },
		})
		_, err := store.Create(t.Context(), "/f", strings.NewReader("four"), 0o600)
		require.ErrorContains(t, err, "only the first 3 bytes")
		require.ErrorContains(t, store.RemoveAll(t.Context(), "/a/.."), "root directory")
		require.Equal(t, []string{"CREATE", "GETFILESTATUS", "DELETE"}, ops)
	})
}

func TestErrorsHoldNoToken(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) {
		throw(w, "java.io.IOException", "bad request "+r.RequestURI)
	}
	for want, hosts := range map[string]webtest.Hosts{
		"IOException: bad request":     {"a:9870": echo},
		"delegation=[redacted]":        {"a:9870": redirectTo("http://dn:1"), "dn:1": echo},
		"HTTP status 502":              {"a:9870": func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusBadGateway) }},
		"DataNode http://dead:1":       {"a:9870": redirectTo("http://dead:1")},
		"names no DataNode":            {"a:9870": redirectTo("http://%zz")},
		"by http, points to ftp://x:1": {"a:9870": redirectTo("ftp://x:1")},
		"unreachable after 15 tries":   {},
	} {
		synctest.Test(t, func(t *testing.T) {
			_, err := openOn(t, hosts).Open(t.Context(), "/f", 0)
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), writable.EncodeToken(token)[40:60])
		})
	}
}

func TestATricklingNameNodeIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := openOn(t, webtest.Hosts{"b:80": status, "a:9870": func(w http.ResponseWriter, r *http.Request) {
			for {
				_, _ = io.WriteString(w, " ")
				w.(http.Flusher).Flush()
				select {
				case <-r.Context().Done():
					return
				case <-time.After(7 * time.Second):
				}
			}
		}})
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		_, err := store.Stat(ctx, "/f")
		require.NoError(t, err)
	})
}

// NameNodes log URLs, and an AM removes its staged files by default.
func TestRemovingByTokenPutsItInNoURL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network memnet.Network
		var request []byte
		for address, handler := range map[string]rpc.Handler{
			"a:8020": func(context.Context, *rpc.Incoming) ([]byte, error) {
				return nil, &records.RemoteError{Class: "org.apache.hadoop.ipc.StandbyException"}
			},
			"b:8020": func(_ context.Context, call *rpc.Incoming) ([]byte, error) {
				if request != nil {
					return nil, &records.RemoteError{Class: "org.apache.hadoop.security.AccessControlException"}
				}
				request = call.Body
				return nil, nil
			},
		} {
			listener, err := network.Listen(address)
			require.NoError(t, err)
			defer rpc.Serve(listener, rpc.ServerConfig{
				Protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol", Methods: map[string]rpc.Handler{"delete": handler},
				Password: func([]byte) ([]byte, error) { return []byte(token.Password.Reveal()), nil },
			}).Close()
		}
		var credentials security.Credentials
		credentials.AddToken(token)
		store, _, err := filestore.Open(filestore.Config{
			Conf:     conf.New(highlyAvailable).With(settings{"dfs.namenode.rpc-address.ns.b": "b"}),
			Identity: security.TokenIdentity(&credentials), Dial: network.Dial,
		}, "")
		require.NoError(t, err)
		defer store.Close()
		require.NoError(t, store.RemoveAll(t.Context(), "/d//"))
		require.Equal(t, "\x0a\x02/d\x10\x01", string(request))
		require.ErrorIs(t, store.RemoveAll(t.Context(), "/d"), fs.ErrPermission)
	})
}

func FuzzNameNodeReply(f *testing.F) {
	f.Add(true, `{"FileStatus":{"type":"DIRECTORY","length":3,"permission":"1644"},"Path":"/h","Token":{"urlString":"AWkBcAFrAA"}}`)
	f.Add(true, `{"DirectoryListing":{"partialListing":{"FileStatuses":{"FileStatus":[{"pathSuffix":"a"}]}},"remainingEntries":1}}`)
	f.Add(false, `{"RemoteException":{"javaClassName":"java.io.FileNotFoundException","message":"x\n\tat y"}}`)
	f.Fuzz(func(t *testing.T, ok bool, body string) {
		synctest.Test(t, func(t *testing.T) {
			store := openOn(t, webtest.Hosts{"a:9870": func(w http.ResponseWriter, _ *http.Request) {
				if !ok {
					w.WriteHeader(http.StatusNotFound)
				}
				_, _ = io.WriteString(w, body)
			}})
			_, statErr := store.Stat(t.Context(), "/f")
			_, tokenErr := store.(security.TokenIssuer).GetToken(t.Context(), "rm")
			failures := []error{statErr, tokenErr}
			for _, err := range store.List(t.Context(), "/d") {
				failures = append(failures, err)
			}
			for _, err := range failures {
				if err != nil || !ok {
					require.ErrorContains(t, err, "hdfs://ns/")
				}
			}
		})
	})
}
