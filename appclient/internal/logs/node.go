package logs

import (
	"bufio"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/internal/httpauth"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/security"
)

const (
	maxListBytes   = 16 << 20
	maxHeaderLines = 20
	// window is how much of a log's end is fetched on the chance that it reaches back to the offset.
	window = 4 << 10
)

var (
	errNoAddress = errors.New("its web address is not known")
	errForgotten = fmt.Errorf("%w: the node does not know the application", fs.ErrNotExist)
)

// nodes reads logs from the web service of NodeManagers.
type nodes struct {
	scheme    string
	direct    *webclient.RoundTripper
	transport func() (http.RoundTripper, error)
}

func newNodes(cfg filestore.Config) *nodes {
	direct := webclient.Transport(cfg.Conf, cfg.Dial)
	authenticate := func() (_ http.RoundTripper, err error) {
		if cfg.Identity == nil {
			if cfg.Identity, err = security.IdentityFromEnv(cfg.Conf); err != nil {
				return nil, err
			}
		}
		return httpauth.Transport(cfg.Identity, direct, httpauth.Options{}), nil
	}
	return &nodes{scheme: webclient.YARNScheme(cfg.Conf), direct: direct, transport: sync.OnceValues(authenticate)}
}

// get fetches the container's list of logs or, given a name, that log, and hands the body to read.
func (n *nodes) get(ctx context.Context, src Source, name, query string, read func(io.Reader) error) error {
	if src.WebAddress == "" {
		return fmt.Errorf("node %v: %w", src.Node, errNoAddress)
	}
	u := &url.URL{Scheme: n.scheme, Host: src.WebAddress, RawQuery: query}
	if scheme, rest, ok := strings.Cut(src.WebAddress, "://"); ok {
		u.Host, _, _ = strings.Cut(rest, "/")
		if scheme == "https" { // never down to http
			u.Scheme = scheme
		}
	}
	u.Path = "/ws/v1/node/containers/" + src.Container.String() + "/logs"
	accept := "application/xml" // the JSON has another shape in each release
	if name != "" {
		u.RawPath = u.Path + "/" + url.PathEscape(name)
		u.Path += "/" + name
		accept = "text/plain"
	}
	req := &http.Request{Method: http.MethodGet, URL: u, Header: http.Header{"Accept": {accept}}}
	if err := n.roundTrip(req.WithContext(ctx), read); err != nil {
		return fmt.Errorf("node %s://%s: %w", u.Scheme, u.Host, err)
	}
	return nil
}

func (n *nodes) roundTrip(req *http.Request, read func(io.Reader) error) error {
	transport, err := n.transport()
	if err != nil {
		return err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		return read(resp.Body)
	}
	// NMWebServices gives most failures status 500 or 503, and tells them apart only by text.
	text := webclient.ErrorText(resp)
	switch {
	case strings.Contains(text, "Unknown container"),
		resp.StatusCode >= http.StatusInternalServerError && strings.Contains(text, "HTTP 404 Not Found"):
		return errForgotten
	case strings.Contains(text, "is not authorized"):
		return fmt.Errorf("%w: %w", fs.ErrPermission, webclient.StatusError(resp, text))
	case resp.StatusCode == http.StatusTemporaryRedirect, // to a log server, since the node has no such log
		resp.StatusCode == http.StatusNotFound,
		strings.Contains(text, "NotFoundException"), strings.Contains(text, "file was aggregated"):
		return fmt.Errorf("%w: %w", fs.ErrNotExist, webclient.StatusError(resp, text))
	}
	return webclient.StatusError(resp, text)
}

func (n *nodes) list(ctx context.Context, src Source) ([]File, error) {
	var reply struct {
		Groups []struct {
			Place string `xml:"logAggregationType"`
			Files []struct {
				Name string `xml:"fileName"`
				Size int64  `xml:"fileSize"`
			} `xml:"containerLogInfo"`
		} `xml:"containerLogsInfo"`
	}
	err := n.get(ctx, src, "", "", func(body io.Reader) error {
		return noEOF(xml.NewDecoder(io.LimitReader(body, maxListBytes)).Decode(&reply))
	})
	if err != nil {
		return nil, err
	}
	// The node also lists the pieces that it has uploaded. Its own file, which is
	// what Copy reads, comes last and so counts.
	var files, local []File
	uploaded := map[string]int64{}
	for _, group := range reply.Groups {
		for _, f := range group.Files {
			if group.Place == "AGGREGATED" {
				uploaded[f.Name] += f.Size
				files = append(files, File{f.Name, uploaded[f.Name]})
			} else {
				local = append(local, File{f.Name, f.Size})
			}
		}
	}
	if len(files)+len(local) == 0 {
		return nil, fmt.Errorf("%w: node %v has no logs of the container", fs.ErrNotExist, src.Node)
	}
	return append(files, local...), nil
}

// copy advances c to the end of the node's log. A node serves a whole log or its
// last bytes, and never from an offset, so copy asks for an end that is long enough.
func (n *nodes) copy(ctx context.Context, c *cursor, src Source, name string) error {
	tail := int64(window) // 0 for the whole log
	if c.offset <= 0 {
		tail = max(-c.offset, 0)
	}
	for again := true; again; {
		query := ""
		if tail > 0 {
			query = "size=-" + strconv.FormatInt(tail, 10)
		}
		again = false
		err := n.get(ctx, src, name, query, func(body io.Reader) error {
			content := bufio.NewReader(body)
			length, err := readHeader(content)
			if err != nil {
				return err
			}
			if c.resolve(length); c.offset > length && c.rewinds {
				c.offset = 0
			}
			var start int64
			if tail > 0 {
				start = max(length-tail, 0)
			}
			if start > c.offset {
				// Leave room for what the log gains meanwhile. This ends: at worst it asks for all.
				missing := length - c.offset
				if again, tail = true, max(missing+missing/4+window, 2*tail); tail >= length {
					tail = 0
				}
				return nil
			}
			if err := skipN(content, min(c.offset, length)-start); err != nil {
				return err
			}
			if err := c.copyN(content, max(length-c.offset, 0)); err != nil {
				return err
			}
			_ = skipN(content, window) // the trailer, so that the connection can be used again
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readHeader reads the lines that LogToolUtils puts before a log, and returns the whole log's length.
func readHeader(r *bufio.Reader) (int64, error) {
	length := int64(-1)
	for i := range maxHeaderLines {
		line, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return 0, err
		}
		if i == 0 && strings.HasPrefix(string(line), "End of LogType:") { // Hadoop 2 gives an empty log no header
			return 0, nil
		}
		if number, ok := strings.CutPrefix(string(line), "LogLength:"); ok {
			if length, err = strconv.ParseInt(strings.TrimSpace(number), 10, 63); err != nil {
				break
			}
		} else if string(line) == "LogContents:\n" && length >= 0 {
			return length, nil
		}
	}
	return 0, errors.New("the reply does not start as a NodeManager's log does")
}
