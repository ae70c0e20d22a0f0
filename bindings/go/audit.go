package agentbox

import (
	"bufio"
	"context"
	"log/slog"
	"os"
	"sync"
)

// An auditLog is where the library writes records: nowhere, the caller's file, or a pipe that
// leads to the caller's logger. It mustn't refer to its Sandbox, which could then never be collected.
type auditLog struct {
	destination *os.File

	// Only with a logger.
	source    *os.File
	ending    chan struct{}
	end       sync.Once
	delivered chan struct{}
}

func openAuditLog(ctx context.Context, options *Options) (*auditLog, error) {
	if options.AuditLogger == nil {
		return &auditLog{destination: options.AuditFile}, nil
	}
	if options.AuditFile != nil {
		return nil, refuse("audit", "give AuditFile or AuditLogger, not both")
	}
	l := &auditLog{ending: make(chan struct{}), delivered: make(chan struct{})}
	var err error
	if l.source, l.destination, err = os.Pipe(); err != nil {
		return nil, shortage("audit", err)
	}
	batches := make(chan []string)
	go l.read(batches)
	go l.deliver(context.WithoutCancel(ctx), options.AuditLogger.Handler(), batches)
	return l, nil
}

// read keeps pace with the handler, so that the library's bound on waiting records holds. At the
// end it runs ahead, because the library drops what isn't read soon after a sandbox is destroyed.
func (l *auditLog) read(batches chan<- []string) {
	defer close(batches)
	var held []string
	for lines := bufio.NewScanner(l.source); lines.Scan() && len(lines.Bytes()) > 0; {
		held = append(held, lines.Text())
		select {
		case batches <- held:
			held = nil
		case <-l.ending:
		}
	}
	l.source.Close()
	batches <- held
}

func (l *auditLog) deliver(ctx context.Context, handler slog.Handler, batches <-chan []string) {
	defer close(l.delivered)
	for batch := range batches {
		for _, line := range batch {
			if record := parseRecord(line); handler.Enabled(ctx, record.Level) {
				_ = handler.Handle(ctx, record) // as slog.Logger does
			}
		}
	}
}

func (l *auditLog) expectEnd() {
	if l.source != nil {
		l.end.Do(func() { close(l.ending) })
	}
}

// close waits for delivery, once the library has written its last record. An empty line marks the
// end, since the pipe stays open for as long as any helper process or forked child has a copy.
func (l *auditLog) close() {
	if l == nil || l.source == nil {
		return
	}
	l.expectEnd()
	_, _ = l.destination.WriteString("\n") // fails only if the reader has already stopped
	l.destination.Close()
	<-l.delivered
}
