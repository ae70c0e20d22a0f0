package agentbox_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func newPool(t *testing.T, options *agentbox.Options, pooling *agentbox.PoolOptions) *agentbox.Pool {
	t.Helper()
	pool, err := agentbox.NewPool(background, options, pooling)
	must(t, err)
	t.Cleanup(func() { must(t, pool.Close()) })
	return pool
}

func acquire(t *testing.T, pool *agentbox.Pool, labels map[string]string) *agentbox.Sandbox {
	t.Helper()
	box, err := pool.Acquire(background, &agentbox.Lease{Labels: labels})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func ready(t *testing.T, pool *agentbox.Pool) int {
	t.Helper()
	info, err := pool.Info()
	must(t, err)
	return info.Ready
}

func TestAPoolsSandboxesAreFresh(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		pool := newPool(t, &agentbox.Options{Isolation: level}, &agentbox.PoolOptions{Size: 1, Preload: []string{"colorsys"}})
		equal(t, ready(t, pool), 1)
		info, err := pool.Info()
		must(t, err)
		equal(t, info.TemplateProblem == "", level == agentbox.IsolationNamespaces)

		lease := &agentbox.Lease{Files: map[string][]byte{"a": []byte("one "), "sub/b": []byte("two")}}
		result, err := pool.Run(background, lease, "cat", "a", "sub/b")
		must(t, err)
		equal(t, string(result.Stdout), "one two")

		cell, err := pool.RunCode(background, lease, "import sys; mark = 1; 'colorsys' in sys.modules, open('a').read(), tool()", answering(3, nil))
		must(t, err)
		equal(t, cell.Text, "(True, 'one ', 3)")

		cell, err = pool.RunCode(background, nil, "import os; os.listdir(), 'mark' in dir()", nil)
		must(t, err)
		equal(t, cell.Text, "([], False)")
		eventually(t, "the pool is full again", func() bool { return ready(t, pool) == 1 })
	})
}

func TestALeaseBringsItsFiles(t *testing.T) {
	pool := newPool(t, nil, &agentbox.PoolOptions{Size: 1})
	box, err := pool.Acquire(background, &agentbox.Lease{Files: map[string][]byte{"a": []byte("one")}, QuickDestroy: true})
	must(t, err)
	done := box.Done()
	equal(t, shell(t, box, "cat a"), "one")
	must(t, box.Close())
	<-done
}

func TestOnlyAPreloadListStartsInterpretersAtOnce(t *testing.T) {
	without := newPool(t, nil, nil)
	equal(t, ready(t, without), 4)
	equal(t, tasks(t, acquire(t, without, nil)), 0)
	equal(t, tasks(t, acquire(t, newPool(t, nil, &agentbox.PoolOptions{Size: 1, Preload: []string{}}), nil)), 1)
}

func TestBadPoolsAreRefusedByName(t *testing.T) {
	for _, bad := range []struct {
		step    string
		pooling agentbox.PoolOptions
	}{
		{"pool_size", agentbox.PoolOptions{Size: -1}},
		{"pool_size", agentbox.PoolOptions{Size: 257}},
		{"preload", agentbox.PoolOptions{Preload: []string{"a\x00b"}}},
		{"preload", agentbox.PoolOptions{Size: 1, Preload: []string{"no_such_module"}}},
	} {
		err := errorOf(agentbox.NewPool(background, &agentbox.Options{AuditLogger: newRecorder().logger}, &bad.pooling))
		is(t, err, agentbox.ErrPolicy)
		equal(t, failureIn(t, err).Step, bad.step)
	}
}

func TestAPoolsOptionsAndLabelsReachItsSandboxes(t *testing.T) {
	pool := newPool(t, &agentbox.Options{
		Cwd: "/usr", ExecTimeout: shortWhile / 2, SpawnTimeout: shortWhile / 4,
		Labels: map[string]string{"app": "a", "user": "nobody"},
	}, &agentbox.PoolOptions{Size: 1})
	box := acquire(t, pool, map[string]string{"user": "u1"})
	where := box.Command(background, "pwd")
	where.Timeout = agentbox.Unlimited
	output, err := where.Output()
	must(t, err)
	equal(t, string(output), "/usr\n")
	cmd := box.Command(background, "sleep", "20")
	must(t, cmd.Start())
	exit := exitError(t, cmd.Wait())
	contains(t, exit.Message, "0.025s")
	equal(t, exit.SandboxID, box.ID())
	same(t, exit.Labels, map[string]string{"app": "a", "user": "u1"})

	result, err := pool.Run(background, nil, "sleep", "20")
	must(t, err)
	contains(t, result.Message, "0.05s")

	err = errorOf(pool.Run(background, &agentbox.Lease{
		Files: map[string][]byte{"/usr/new": nil}, Labels: map[string]string{"job": "j"},
	}, "true"))
	is(t, err, agentbox.ErrFile)
	same(t, failureIn(t, err).Labels, map[string]string{"app": "a", "user": "nobody", "job": "j"})
	is(t, errorOf(pool.Acquire(background, &agentbox.Lease{Labels: map[string]string{"a=b": "c"}})), agentbox.ErrPolicy)
}

func TestSandboxesOutliveTheirPool(t *testing.T) {
	log := newRecorder()
	pool := newPool(t, &agentbox.Options{AuditLogger: log.logger}, &agentbox.PoolOptions{Size: 1, Preload: []string{}})
	box := acquire(t, pool, map[string]string{"user": "u1"})
	must(t, pool.Close())
	is(t, errorOf(pool.Acquire(background, nil)), agentbox.ErrClosed)
	is(t, errorOf(pool.RunCode(background, nil, "1", nil)), agentbox.ErrClosed)
	is(t, errorOf(pool.Info()), agentbox.ErrClosed)

	equal(t, value(t, box, "6 * 7"), "42")
	is(t, errorOf(box.Stat(background, "missing")), fs.ErrNotExist)
	must(t, box.Close())
	equal(t, log.events(), "INFO:create INFO:start INFO:exec INFO:destroy")
	same(t, log.field(t, "destroy", "sandbox_id"), box.ID())
	same(t, log.field(t, "destroy", "labels", "user"), "u1")
}

func TestEachRunIsLoggedBeforeItReturns(t *testing.T) {
	var destroyed sync.Map
	log := newRecorder()
	log.before = func(_ context.Context, record slog.Record) {
		record.Attrs(func(attr slog.Attr) bool {
			if record.Message == "destroy" && attr.Key == "labels" {
				destroyed.Store(attr.Value.Group()[0].Value.String(), true)
			}
			return true
		})
	}
	pool := newPool(t, &agentbox.Options{AuditLogger: log.logger}, &agentbox.PoolOptions{Size: 2, Preload: []string{}})
	together(t, 8, func(caller int) error {
		for round := 0; round < 3; round++ {
			job := fmt.Sprint(caller*10 + round)
			cell, err := pool.RunCode(background, &agentbox.Lease{Labels: map[string]string{"job": job}}, job, nil)
			if _, logged := destroyed.Load(job); err != nil || !logged || cell.Text != job {
				return fmt.Errorf("job %s gave %q and %v; logged: %v", job, cell.Text, err, logged)
			}
		}
		return nil
	})
	must(t, pool.Close())
	for _, event := range []string{"create", "start", "exec", "destroy"} {
		if count := strings.Count(log.events(), ":"+event); count != 8*3 {
			t.Errorf("%d runs left %d %s records", 8*3, count, event)
		}
	}
}

func TestClosingAPoolInUse(t *testing.T) {
	const callers = 6
	for round := 0; round < 5; round++ {
		pool := newPool(t, &agentbox.Options{AuditLogger: newRecorder().logger}, &agentbox.PoolOptions{Size: 1})
		working := make(chan struct{})
		began := sync.OnceFunc(func() { close(working) })
		together(t, callers+2, func(caller int) error {
			if caller >= callers {
				<-working
				return pool.Close()
			}
			for {
				result, err := pool.Run(background, nil, "true")
				began()
				if errors.Is(err, agentbox.ErrClosed) {
					return nil
				}
				if err != nil || !result.OK {
					return errors.Join(err, errors.New(result.Message))
				}
			}
		})
	}
}

// At the landlock level there is no template, so each sandbox imports for itself, and this module
// takes as long as a file exists.
func TestAContextEndsTheWaitForAPool(t *testing.T) {
	needLandlock(t)
	folder := t.TempDir()
	must(t, os.Chmod(filepath.Dir(folder), 0o755))
	brake := filepath.Join(folder, "brake")
	module := fmt.Sprintf("import os, time\nwhile os.path.exists(%q): time.sleep(0.005)", brake)
	must(t, os.WriteFile(filepath.Join(folder, "slow.py"), []byte(module), 0o644))
	options := &agentbox.Options{
		Isolation: agentbox.IsolationLandlock, Mounts: []agentbox.Mount{{Host: folder}}, Env: []string{"PYTHONPATH=" + folder},
	}
	pooling := &agentbox.PoolOptions{Size: 1, Preload: []string{"slow"}}
	pool := newPool(t, options, pooling)

	must(t, os.WriteFile(brake, nil, 0o644))
	acquire(t, pool, nil)
	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { return errorOf(pool.Acquire(ctx, nil)) },
		func(ctx context.Context) error { return errorOf(agentbox.NewPool(ctx, options, pooling)) },
	} {
		ctx, cancel := context.WithTimeout(background, shortWhile)
		began := time.Now()
		is(t, call(ctx), context.DeadlineExceeded)
		equal(t, time.Since(began) < 20*time.Second, true)
		is(t, call(ctx), context.DeadlineExceeded)
		cancel()
	}

	must(t, os.Remove(brake))
	ctx, cancel := context.WithCancel(background)
	box, err := pool.Acquire(ctx, nil)
	cancel()
	must(t, err)
	defer box.Close()
	equal(t, value(t, box, "import sys; 'slow' in sys.modules"), "True")
}

func TestAPoolLeaksNothingEvenIfDropped(t *testing.T) {
	newBox(t, nil) // the first sandbox opens a link that the library keeps
	descriptors, goroutines := countIn(t, "fd"), runtime.NumGoroutine()
	pool, err := agentbox.NewPool(background, &agentbox.Options{AuditLogger: newRecorder().logger}, &agentbox.PoolOptions{Size: 1})
	must(t, err)
	options := offer(echo)
	options.Stdout = new(strings.Builder)
	must(t, errorOf(pool.RunCode(background, nil, "print(tool())", options)))
	is(t, errorOf(pool.Acquire(background, &agentbox.Lease{Labels: map[string]string{"": ""}})), agentbox.ErrPolicy)
	for delay := time.Duration(0); delay < 2*time.Millisecond; delay += 250 * time.Microsecond {
		ctx, cancel := context.WithTimeout(background, delay)
		if err := errorOf(pool.Acquire(ctx, nil)); err != nil {
			is(t, err, context.DeadlineExceeded)
		}
		cancel()
	}
	eventually(t, "all is collected", func() bool {
		runtime.GC()
		return countIn(t, "fd") <= descriptors && runtime.NumGoroutine() <= goroutines
	})
}
