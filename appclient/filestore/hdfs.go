package filestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// cleanupTimeout limits each step of tidying up, which outlives the caller's context.
const cleanupTimeout = 2 * time.Second

// fileStatus is WebHDFS's FileStatus.
type fileStatus struct {
	PathSuffix       string `json:"pathSuffix"`
	Type             string `json:"type"`
	Length           int64  `json:"length"`
	ModificationTime int64  `json:"modificationTime"`
	Permission       string `json:"permission"`
	Owner            string `json:"owner"`
}

func (s fileStatus) info(name string) Info {
	bits, _ := strconv.ParseUint(s.Permission, 8, 32) // none, if it is malformed
	mode := fs.FileMode(bits).Perm()
	if bits&0o1000 != 0 {
		mode |= fs.ModeSticky
	}
	if s.Type == "DIRECTORY" {
		mode |= fs.ModeDir
	}
	return Info{Name: name, Size: s.Length, ModTime: time.UnixMilli(s.ModificationTime), Mode: mode, Owner: s.Owner}
}

func permission(perm fs.FileMode) string { return strconv.FormatUint(uint64(perm.Perm()), 8) }

// failed names the operation and the file in err, if there is one.
func (h *hdfs) failed(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("filestore: %w", &fs.PathError{Op: op, Path: h.URL(name), Err: err})
}

func (h *hdfs) Stat(ctx context.Context, name string) (Info, error) {
	info, err := h.stat(ctx, name)
	return info, h.failed("stat", name, err)
}

func (h *hdfs) stat(ctx context.Context, name string) (Info, error) {
	var reply struct{ FileStatus *fileStatus }
	if err := h.call(ctx, get("GETFILESTATUS", name), &reply); err != nil {
		return Info{}, err
	}
	if reply.FileStatus == nil {
		return Info{}, errNotWebHDFS
	}
	return reply.FileStatus.info(path.Base(name)), nil
}

func (h *hdfs) List(ctx context.Context, dir string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		for after := ""; ; {
			page, more, err := h.listPage(ctx, dir, after)
			if err != nil {
				yield(Info{}, h.failed("list", dir, err))
				return
			}
			for _, status := range page {
				if after = status.PathSuffix; !yield(status.info(after), nil) {
					return
				}
			}
			if !more {
				return
			}
		}
	}
}

func (h *hdfs) listPage(ctx context.Context, dir, after string) (page []fileStatus, more bool, err error) {
	var reply struct {
		DirectoryListing *struct {
			PartialListing struct {
				FileStatuses struct{ FileStatus []fileStatus }
			}
			RemainingEntries int
		}
	}
	if err := h.call(ctx, get("LISTSTATUS_BATCH", dir).with("startafter", after), &reply); err != nil {
		return nil, false, err
	}
	if reply.DirectoryListing == nil {
		return nil, false, errNotWebHDFS
	}
	page = reply.DirectoryListing.PartialListing.FileStatuses.FileStatus
	switch {
	case len(page) == 0:
		return nil, false, nil
	case page[0].PathSuffix == "":
		return nil, false, errNotDirectory // a file lists as itself
	case page[len(page)-1].PathSuffix == after:
		return nil, false, errors.New("the NameNode's listing does not advance")
	}
	return page, reply.DirectoryListing.RemainingEntries > 0, nil
}

func (h *hdfs) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	if offset < 0 {
		return nil, h.failed("open", name, errBadOffset)
	}
	resp, err := h.transfer(ctx, ctx, get("OPEN", name).with("offset", strconv.FormatInt(offset, 10)), nil)
	if remote, ok := errors.AsType[*records.RemoteError](err); ok &&
		(strings.Contains(remote.Message, "out of the range") || strings.Contains(remote.Message, "seek after EOF")) {
		return http.NoBody, nil // at or past the end, which is no error for a local file
	} else if err != nil {
		return nil, h.failed("open", name, err)
	}
	return resp.Body, nil
}

func (h *hdfs) Create(ctx context.Context, name string, content io.Reader, perm fs.FileMode) (Info, error) {
	// A DataNode closes a file as if it were whole when its client goes away, so
	// only a finished upload gets the name.
	upload := uploadPath(name)
	err := h.upload(ctx, upload, content, perm)
	if err == nil {
		err = h.rename(ctx, upload, name)
	}
	if err == nil {
		return h.Stat(ctx, name)
	}
	if !errors.Is(err, records.ErrUnreachable) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = h.call(ctx, remove(upload), nil) // the first error is the one that matters
	}
	return Info{}, h.failed("create", name, err)
}

// upload ends the request in good order even if content fails or ctx ends. If it
// hung up instead, the DataNode could create the file after Create had removed it.
func (h *hdfs) upload(ctx context.Context, name string, content io.Reader, perm fs.FileMode) error {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-lingering.Done():
		case <-time.After(cleanupTimeout):
			cancel()
		}
	})()

	body := &uploadBody{content: contextReader{ctx, content}}
	create := put("CREATE", name).with("permission", permission(perm)).with("createparent", "false")
	resp, err := h.transfer(ctx, lingering, create, body)
	if err == nil {
		_ = resp.Body.Close()
	}
	end := body.end.Load()
	if end != nil && *end != io.EOF { //nolint:errorlint // only a reader's own EOF is a clean end
		return *end
	} else if err != nil {
		return err
	}
	info, err := h.stat(ctx, name)
	if err == nil && (end == nil || info.Size != body.size.Load()) {
		return fmt.Errorf("HDFS stored only the first %d bytes", info.Size)
	}
	return err
}

// An uploadBody turns any error into io.EOF, and keeps it. net/http reads it on a goroutine of its own.
type uploadBody struct {
	content io.Reader
	size    atomic.Int64
	end     atomic.Pointer[error]
}

func (b *uploadBody) Read(p []byte) (int, error) {
	if b.end.Load() != nil {
		return 0, io.EOF
	}
	n, err := b.content.Read(p)
	b.size.Add(int64(n))
	if err != nil {
		b.end.Store(new(err))
		return n, io.EOF
	}
	return n, nil
}

func (h *hdfs) MkdirAll(ctx context.Context, dir string, perm fs.FileMode) error {
	var reply struct{ Boolean bool }
	err := h.call(ctx, put("MKDIRS", dir).with("permission", permission(perm)), &reply)
	if err == nil && !reply.Boolean {
		err = errors.New("the NameNode did not make the directory")
	}
	return h.failed("mkdir", dir, err)
}

func (h *hdfs) Rename(ctx context.Context, from, to string) error {
	return h.failed("rename", from, h.rename(ctx, from, to))
}

func (h *hdfs) rename(ctx context.Context, from, to string) error {
	if !path.IsAbs(to) {
		return fmt.Errorf("to %s: %w", to, errRelativePath)
	}
	op := put("RENAME", from).with("destination", path.Clean(to)).with("renameoptions", "OVERWRITE")
	err := h.call(ctx, op, nil)
	if op.replyLost && errors.Is(err, fs.ErrNotExist) {
		// The first try may have done it.
		_, err = h.stat(ctx, to)
	}
	return err
}

func (h *hdfs) RemoveAll(ctx context.Context, name string) error {
	var err error
	switch {
	case path.Clean(name) == "/":
		err = errRemoveRoot
	case path.IsAbs(name) && h.id.UsesTokens() && h.hasRPC():
		err = h.removeByRPC(ctx, path.Clean(name))
	default:
		err = h.call(ctx, remove(name), nil)
	}
	return h.failed("remove", name, err)
}

func remove(name string) *operation {
	return newOperation(http.MethodDelete, "DELETE", name).with("recursive", "true")
}

func (h *hdfs) Home(ctx context.Context) (string, error) {
	var reply struct{ Path string }
	err := h.call(ctx, get("GETHOMEDIRECTORY", "/"), &reply)
	if err == nil && !path.IsAbs(reply.Path) {
		err = errNotWebHDFS
	}
	return reply.Path, h.failed("find the home directory on", "/", err)
}

func (h *hdfs) URL(name string) string {
	return (&url.URL{Scheme: h.root.Scheme, Host: h.root.Host, Path: cmp.Or(name, "/")}).String()
}

func (h *hdfs) Close() error {
	h.direct.CloseIdleConnections()
	return nil
}
