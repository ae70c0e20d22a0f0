package agentbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func eventsIn(t *testing.T, path, id string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	var events []string
	for _, line := range strings.Split(strings.TrimSuffix(string(text), "\n"), "\n") {
		var record struct {
			Event     string
			SandboxID string `json:"sandbox_id"`
		}
		must(t, json.Unmarshal([]byte(line), &record))
		equal(t, record.SandboxID, id)
		events = append(events, record.Event)
	}
	return strings.Join(events, " ")
}

func TestAuditToAPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	box := newBox(t, &agentbox.Options{Audit: path})
	shell(t, box, "true")
	must(t, box.Close())
	equal(t, eventsIn(t, path, box.ID()), "create start exec destroy")
}

func TestAuditToAFile(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	options := &agentbox.Options{AuditFile: file}
	must(t, errorOf(agentbox.Doctor(background, options)))
	must(t, file.Truncate(0))

	box := newBox(t, options)
	must(t, file.Close())
	shell(t, box, "true")
	must(t, box.Close())
	equal(t, eventsIn(t, file.Name(), box.ID()), "create start exec destroy")
	is(t, errorOf(agentbox.New(background, options)), agentbox.ErrPolicy)

	readOnly, err := os.Open(file.Name())
	must(t, err)
	defer readOnly.Close()
	is(t, errorOf(agentbox.New(background, &agentbox.Options{AuditFile: readOnly})), agentbox.ErrPolicy, syscall.EBADF)
}

func TestOnlyOneAuditLog(t *testing.T) {
	path, logger := filepath.Join(t.TempDir(), "log"), newRecorder().logger
	file, err := os.Create(path)
	must(t, err)
	defer file.Close()
	for _, options := range []*agentbox.Options{
		{Audit: path, AuditFile: file}, {Audit: path, AuditLogger: logger}, {AuditFile: file, AuditLogger: logger},
	} {
		equal(t, failureIn(t, errorOf(agentbox.New(background, options))).Step, "audit")
	}
}

func TestAuditToALogger(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		log := newRecorder()
		result, err := agentbox.Run(background, &agentbox.Options{
			Isolation: level, AuditLogger: log.logger, Labels: map[string]string{"user": "u1"},
			MaxOutput: 2, MaxTraffic: 1<<53 + 1, ExecTimeout: 20500 * time.Millisecond,
		}, "sh", "-c", "echo long; exit 3")
		must(t, err)
		equal(t, log.events(), "INFO:create INFO:start INFO:exec WARN:alert INFO:destroy")
		same(t, log.field(t, "create", "policy", "max_traffic"), int64(1<<53+1))
		same(t, log.field(t, "create", "policy", "lifetime"), nil)
		same(t, log.field(t, "start", "timeout"), 20.5)
		same(t, log.field(t, "exec", "exit_code"), int64(result.ExitCode))
		same(t, log.field(t, "exec", "limits_hit"), []any{"max_output"})
		same(t, log.field(t, "exec", "sandbox_id"), result.SandboxID)
		same(t, log.field(t, "exec", "stdout_total"), result.StdoutTotal)
		same(t, log.field(t, "exec", "signal"), nil)
		same(t, log.field(t, "alert", "alert"), "max_output")
		same(t, log.field(t, "create", "policy", "hide"), []any{})
		same(t, log.field(t, "create", "policy", "upstream_proxy"), nil)
		same(t, log.field(t, "destroy", "connections"), int64(0))
		equal(t, log.field(t, "destroy", "age").(float64) >= result.WallTime.Seconds(), true)
		same(t, log.field(t, "destroy", "labels", "user"), "u1")
	})
}

func TestALoggersLevelAndContextApply(t *testing.T) {
	type key struct{}
	ctx, cancel := context.WithCancel(context.WithValue(background, key{}, "trace"))
	defer cancel()
	log := newRecorder()
	log.least = slog.LevelWarn
	log.before = func(ctx context.Context, _ slog.Record) {
		same(t, ctx.Value(key{}), "trace")
		same(t, ctx.Err(), nil)
	}
	box, err := agentbox.New(ctx, &agentbox.Options{AuditLogger: log.logger, MaxOutput: 1})
	must(t, err)
	cancel()
	shell(t, box, "echo long")
	must(t, box.Close())
	equal(t, log.events(), "WARN:alert")
}

func TestAHandlerMayCallItsSandboxDuringClose(t *testing.T) {
	log := newRecorder()
	boxes := make(chan *agentbox.Sandbox, 1)
	var answer error
	log.before = func(_ context.Context, record slog.Record) {
		if record.Message == "destroy" {
			answer = errorOf((<-boxes).Usage(background))
		}
	}
	box := newBox(t, &agentbox.Options{AuditLogger: log.logger})
	boxes <- box
	must(t, box.Close())
	is(t, answer, agentbox.ErrClosed)
}

func TestAStalledLoggerLosesNothing(t *testing.T) {
	const lookups = 500
	log, resume := newRecorder(), make(chan struct{})
	log.before = func(context.Context, slog.Record) { <-resume }
	_, host := serve(t, "")
	box := newBox(t, &agentbox.Options{AuditLogger: log.logger, AllowHosts: []agentbox.Host{host}})
	release := sync.OnceFunc(func() { close(resume) })
	defer release()

	must(t, errorOf(box.Exec(background, "python3", "-c", `import socket
for i in range(500):
    try: socket.gethostbyname(f"n{i}.test")
    except OSError: pass`)))
	equal(t, failureIn(t, errorOf(box.Exec(background, "true"))).Step, "audit")

	// The library waits 2 s for a reader at destroy, and the stall must outlast that.
	var resumed time.Time
	time.AfterFunc(2500*time.Millisecond, func() { resumed = time.Now(); release() })
	must(t, box.Close())
	equal(t, strings.Count(log.events(), "INFO:network WARN:alert"), lookups)
	last := log.records[len(log.records)-1]
	equal(t, last.Message, "destroy")
	equal(t, last.Time.Before(resumed), true)
	for i, record := range log.records[1:] {
		equal(t, record.Time.Before(log.records[i].Time), false)
	}
}

func TestAFailedCreationIsLogged(t *testing.T) {
	log := newRecorder()
	options := &agentbox.Options{AuditLogger: log.logger, Require: agentbox.LayerCgroupMemory | agentbox.LayerWatchdog}
	failure := failureIn(t, errorOf(agentbox.New(background, options)))
	equal(t, log.events(), "WARN:error")
	same(t, log.field(t, "error", "sandbox_id"), failure.SandboxID)
	same(t, log.field(t, "error", "kind"), failure.Kind.Error())
}

func TestACancelledCreationIsLoggedWholeOrNotAtAll(t *testing.T) {
	for delay := time.Duration(0); delay < 5*time.Millisecond; delay += 250 * time.Microsecond {
		log := newRecorder()
		ctx, cancel := context.WithTimeout(background, delay)
		box, err := agentbox.New(ctx, &agentbox.Options{AuditLogger: log.logger})
		cancel()
		if err == nil {
			must(t, box.Close())
			equal(t, log.events(), "INFO:create INFO:destroy")
			continue
		}
		is(t, err, context.DeadlineExceeded)
		switch id := failureIn(t, err).SandboxID; log.events() {
		case "":
			equal(t, id, "")
		case "WARN:error":
			same(t, log.field(t, "error", "sandbox_id"), id)
		default:
			equal(t, log.events(), "INFO:create INFO:destroy")
			same(t, log.field(t, "destroy", "sandbox_id"), id)
		}
	}
}

func TestDoctorsSandboxesAreNotLogged(t *testing.T) {
	log := newRecorder()
	must(t, errorOf(agentbox.Doctor(background, &agentbox.Options{AuditLogger: log.logger})))
	equal(t, log.events(), "")
}

func TestALoggerLeaksNothing(t *testing.T) {
	newBox(t, nil) // the first sandbox opens a link that the library keeps
	descriptors, goroutines := countIn(t, "fd"), runtime.NumGoroutine()
	for _, options := range []*agentbox.Options{
		{Pids: -1}, {Memory: 512}, {Require: agentbox.LayerCgroupMemory | agentbox.LayerWatchdog},
	} {
		options.AuditLogger = newRecorder().logger
		failureIn(t, errorOf(agentbox.New(background, options)))
		found, _ := agentbox.Doctor(background, options)
		equal(t, found.OK, false)
	}
	TestACancelledCreationIsLoggedWholeOrNotAtAll(t)
	must(t, errorOf(agentbox.Run(background, &agentbox.Options{AuditLogger: newRecorder().logger}, "true")))
	if after := countIn(t, "fd"); after > descriptors {
		t.Errorf("descriptors went from %d to %d", descriptors, after)
	}
	for giveUp := time.Now().Add(20 * time.Second); runtime.NumGoroutine() > goroutines; runtime.Gosched() {
		if time.Now().After(giveUp) {
			t.Fatalf("goroutines went from %d to %d", goroutines, runtime.NumGoroutine())
		}
	}
}

func TestALoggerShortOfDescriptorsLeaksNothing(t *testing.T) {
	newBox(t, nil)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	before := countIn(t, "fd")
	err := agentbox.ErrCapacity
	for limit := uint64(3); limit < 1000 && errors.Is(err, agentbox.ErrCapacity); limit++ {
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
		err = errorOf(agentbox.Run(background, &agentbox.Options{AuditLogger: newRecorder().logger}, "true"))
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
		equal(t, countIn(t, "fd") <= before, true)
	}
	must(t, err)
}

func TestADroppedSandboxLogsItsDestroy(t *testing.T) {
	log, destroyed := newRecorder(), make(chan struct{})
	log.before = func(_ context.Context, record slog.Record) {
		if record.Message == "destroy" {
			close(destroyed)
		}
	}
	must(t, errorOf(agentbox.New(background, &agentbox.Options{AuditLogger: log.logger})))
	for giveUp := time.After(20 * time.Second); ; runtime.GC() {
		select {
		case <-destroyed:
			return
		case <-giveUp:
			t.Fatal("it wasn't collected")
		default:
		}
	}
}
