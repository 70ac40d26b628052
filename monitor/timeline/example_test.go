package timeline_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/spindle-yarn/spindle/monitor/timeline"
	"github.com/spindle-yarn/spindle/security"
)

func ExamplePublisher() {
	server := &fakeServer{}
	web := httptest.NewServer(server)
	defer web.Close()
	// An AM has timeline.ConfigFor(rm) instead.
	cfg := timeline.Config{Conf: settings(web.Listener.Addr().String()), Identity: security.SimpleIdentity("alice")}

	cfg.Domain = "reports"
	pub := timeline.New(cfg)
	defer pub.Close()
	pub.PublishDomain(timeline.Domain{ID: "reports", Readers: "bob analysts"})
	pub.Publish(timeline.Entity{
		Type: "REPORT", ID: "monthly-17",
		Filters: map[string]string{"user": pub.User()},
		Events:  []timeline.Event{{Type: "WRITTEN", Info: map[string]any{"rows": 1200}}},
	})

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(pub.Flush(ctx), server.order())
	// Output: <nil> [reports monthly-17]
}
