package timeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/spindle-yarn/spindle/internal/httpauth"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/records"
)

// maxReplyBytes leaves room for a refusal of every entity in a batch.
const maxReplyBytes = 4 * maxBatchBytes

// server makes one try at a time at the Timeline Service's web API.
type server struct {
	root      url.URL
	domain    string
	base      *webclient.RoundTripper
	transport http.RoundTripper
	dialect   int // the one that worked last
}

func newServer(cfg Config) *server {
	var options httpauth.Options
	if webclient.TimelineWantsTokens(cfg.Conf) {
		options.TokenKinds = []string{records.TimelineTokenKind}
	}
	base := webclient.Transport(cfg.Conf, cfg.Dial)
	return &server{root: webclient.TimelineURL(cfg.Conf), domain: cfg.Domain, base: base, transport: httpauth.Transport(cfg.Identity, base, options)}
}

// A statusError is a reply other than 200.
type statusError struct {
	error
	code int
}

func (e statusError) Unwrap() error { return e.error }

// statusOf is zero if err is not a reply.
func statusOf(err error) int {
	status, _ := errors.AsType[statusError](err)
	return status.code
}

// put stores one domain or some entities, and returns the refusals of single entities.
func (s *server) put(ctx context.Context, batch []item) ([]refusal, error) {
	if domain := batch[0].domain; domain != nil {
		return s.call(ctx, http.MethodPut, "domain", domain)
	}
	refusals, err := s.call(ctx, http.MethodPost, "", dialects[s.dialect].request(s.domain, batch))
	if statusOf(err) == http.StatusBadRequest { // as for the wrong dialect, and nothing is stored
		other := 1 - s.dialect
		if refusals, err = s.call(ctx, http.MethodPost, "", dialects[other].request(s.domain, batch)); err == nil {
			s.dialect = other
		}
	}
	return refusals, err
}

func (s *server) call(ctx context.Context, method, path string, body any) ([]refusal, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	target := s.root
	target.Path += path
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	request.Header.Set("X-XSRF-Header", "spindle") // for a server with yarn.timeline-service.webapp.rest-csrf.enabled
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, statusError{webclient.StatusError(response, webclient.ErrorText(response)), response.StatusCode}
	}
	if text, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); err != nil {
		return nil, err
	}
	refusals, err := parseReply(text)
	if err != nil {
		return nil, fmt.Errorf("the reply is not a timeline server's: %w", err)
	}
	return refusals, nil
}

// parseReply reads a TimelinePutResponse. Hadoop 3.5's ApplicationHistoryServer
// has both Jackson and Jettison, and which of them answers changes from one
// start to the next. Jettison wraps the reply, and unwraps a list of one.
func parseReply(text []byte) (refusals []refusal, err error) {
	var reply struct{ Response, Errors json.RawMessage }
	if err = json.Unmarshal(text, &reply); err == nil && bytes.HasPrefix(reply.Response, []byte("{")) {
		err = json.Unmarshal(bytes.Clone(reply.Response), &reply)
	}
	switch {
	case err != nil || reply.Errors == nil:
		return nil, err
	case reply.Errors[0] == '{':
		reply.Errors = fmt.Appendf(nil, "[%s]", reply.Errors)
	}
	err = json.Unmarshal(reply.Errors, &refusals)
	return refusals, err
}

// A refusal is a TimelinePutError. The dialects differ in case, and in the name of the ID.
type refusal struct{ EntityType, Entity, EntityID, ErrorCode scalar }

// A scalar is a string or a number, which Jettison does not keep apart.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, (*string)(s))
	}
	*s = scalar(text)
	return nil
}

var refusalReasons = map[scalar]error{
	"1": errors.New("it has no start time"),
	"2": errors.New("the server could not store it"),
	"3": errors.New("one of its filters is the server's own"),
	"4": fmt.Errorf("%w: the domain is missing, is closed to this user, or is not the one that the entity began in", fs.ErrPermission),
	"5": errors.New("it has no domain"),
	"6": errors.New("it was stored without its relation to an entity in another domain"),
	"7": errors.New("it is older than the server keeps"),
}

func (r refusal) err() error {
	reason := refusalReasons[r.ErrorCode]
	if reason == nil {
		reason = fmt.Errorf("error code %.20s", r.ErrorCode)
	}
	return entityError(string(r.EntityType), string(cmp.Or(r.Entity, r.EntityID)), reason)
}

func entityError(entityType, id string, err error) error {
	return fmt.Errorf("entity %.200q of type %.200q: %w", id, entityType, err)
}
