package agentbox_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
)

// A recorder is a slog.Handler with no lock, so the race detector notices a record that comes
// after the call that should have waited for it.
type recorder struct {
	slog.Handler
	logger  *slog.Logger
	least   slog.Level
	before  func(context.Context, slog.Record)
	records []slog.Record
}

func newRecorder() *recorder {
	r := &recorder{before: func(context.Context, slog.Record) {}}
	r.logger = slog.New(r)
	return r
}

func (r *recorder) Enabled(_ context.Context, level slog.Level) bool { return level >= r.least }

func (r *recorder) Handle(ctx context.Context, record slog.Record) error {
	r.before(ctx, record)
	r.records = append(r.records, record.Clone())
	return nil
}

func (r *recorder) events() string {
	var events []string
	for _, record := range r.records {
		events = append(events, record.Level.String()+":"+record.Message)
	}
	return strings.Join(events, " ")
}

// field follows keys through the groups of the first record of an event.
func (r *recorder) field(t *testing.T, event string, keys ...string) any {
	t.Helper()
	var attrs []slog.Attr
	if i := slices.IndexFunc(r.records, func(record slog.Record) bool { return record.Message == event }); i >= 0 {
		r.records[i].Attrs(func(attr slog.Attr) bool {
			attrs = append(attrs, attr)
			return true
		})
	}
	value := slog.GroupValue(attrs...)
	for _, key := range keys {
		i := slices.IndexFunc(value.Group(), func(attr slog.Attr) bool { return attr.Key == key })
		if i < 0 {
			t.Fatalf("no %s record with %v among %q", event, keys, r.events())
		}
		value = value.Group()[i].Value
	}
	return value.Any()
}
