package agentbox

import (
	"bufio"
	"context"
	"log/slog"
	"os"
	"sync"
)

// An auditLog is where the library writes records: nowhere, the caller's file, or a pipe that
// leads to the caller's logger. Its users are one sandbox, or a pool and all that it has handed out.
// It mustn't refer to them, since they could then never be collected.
type auditLog struct {
	destination *os.File

	// Only with a logger.
	source  *os.File
	lock    sync.Mutex
	changed sync.Cond
	users   int
	held    []string // lines that the handler has yet to get
	dry     bool     // no more will be read

	// Each user that leaves writes an empty line after its last record. These count such marks.
	expected, written, read, delivered int64
}

func openAuditLog(ctx context.Context, options *Options) (*auditLog, error) {
	if options.AuditLogger == nil {
		return &auditLog{destination: options.AuditFile}, nil
	}
	if options.AuditFile != nil {
		return nil, refuse("audit", "give AuditFile or AuditLogger, not both")
	}
	l := &auditLog{users: 1}
	l.changed.L = &l.lock
	var err error
	if l.source, l.destination, err = os.Pipe(); err != nil {
		return nil, shortage("audit", err)
	}
	go l.collect()
	go l.deliver(context.WithoutCancel(ctx), options.AuditLogger.Handler())
	return l, nil
}

func (l *auditLog) update(change func()) {
	l.lock.Lock()
	defer l.lock.Unlock()
	change()
	l.changed.Broadcast()
}

// await calls done with the lock held.
func (l *auditLog) await(done func() bool) {
	l.lock.Lock()
	defer l.lock.Unlock()
	for !done() {
		l.changed.Wait()
	}
}

// collect keeps pace with the handler, so that the library's bound on waiting records holds. While
// a user is leaving it runs ahead, because the library drops what isn't read soon after a sandbox
// is destroyed.
func (l *auditLog) collect() {
	for lines := bufio.NewScanner(l.source); lines.Scan(); {
		l.update(func() {
			l.held = append(l.held, lines.Text())
			if len(lines.Bytes()) == 0 {
				l.read++
			}
		})
		l.await(func() bool { return len(l.held) == 0 || l.read < l.expected })
	}
	l.source.Close()
	l.update(func() { l.dry = true })
}

func (l *auditLog) deliver(ctx context.Context, handler slog.Handler) {
	for batch := l.take(); len(batch) > 0; batch = l.take() {
		for _, line := range batch {
			if line == "" {
				l.update(func() { l.delivered++ })
			} else if record := parseRecord(line); handler.Enabled(ctx, record.Level) {
				_ = handler.Handle(ctx, record) // as slog.Logger does
			}
		}
	}
	l.update(func() { l.delivered = Unlimited })
}

// take returns no lines only at the end.
func (l *auditLog) take() (batch []string) {
	l.await(func() bool { return len(l.held) > 0 || l.dry })
	l.update(func() { batch, l.held = l.held, nil })
	return batch
}

// join adds a user, while another still holds the log open.
func (l *auditLog) join() *auditLog {
	if l.source != nil {
		l.update(func() { l.users++ })
	}
	return l
}

// leave calls end, by whose return the library has written this user's last record, and waits for
// that to be handled. It takes a mark to know, since the pipe stays open for as long as any helper
// process or forked child has a copy.
func (l *auditLog) leave(end func()) {
	if l == nil || l.source == nil {
		end()
		return
	}
	l.update(func() { l.expected++ })
	end()
	// Marks may overtake each other, but of this many, one was written after this moment.
	var marks int64
	l.update(func() { l.written++; marks = l.written })
	_, _ = l.destination.WriteString("\n") // fails only if the reader has already stopped
	l.await(func() bool { return l.delivered >= marks })

	var last bool
	l.update(func() { l.users--; last = l.users == 0 })
	if last {
		l.source.Close()
		l.destination.Close()
	}
}
