package agentbox_test

import (
	"errors"
	"io"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func tasks(t *testing.T, box *agentbox.Sandbox) int64 {
	t.Helper()
	usage, err := box.Usage(background)
	must(t, err)
	return usage.Pids
}

func TestUsage(t *testing.T) {
	box := newBox(t, nil)
	before, err := box.Usage(background)
	must(t, err)
	shell(t, box, "head -c 2000000 /dev/zero > file")
	after, err := box.Usage(background)
	must(t, err)
	equal(t, before.Scratch < 2000000 && after.Scratch >= 2000000, true)
	equal(t, after.Age > before.Age && after.Memory >= 2000000 && after.PeakMemory >= after.Memory, true)
}

func TestASpentLifetime(t *testing.T) {
	box := newBox(t, &agentbox.Options{Lifetime: time.Second})
	result, err := box.Exec(background, "sleep", "20")
	must(t, err)
	equal(t, result.LimitsHit, agentbox.LimitLifetime)
	is(t, errorOf(box.Exec(background, "true")), agentbox.ErrBudget)
}

func TestDoneAndErrTellOfAnEnd(t *testing.T) {
	watched, unwatched := newBox(t, &agentbox.Options{Lifetime: time.Second}), newBox(t, &agentbox.Options{Lifetime: time.Second})
	lasting := newBox(t, nil)
	done := lasting.Done()
	select {
	case <-watched.Done():
	case <-time.After(20 * time.Second):
		t.Fatal("Done stayed open")
	}
	is(t, watched.Err(), agentbox.ErrBudget)
	equal(t, failureIn(t, watched.Err()).SandboxID, watched.ID())
	eventually(t, "Err notices without Done", func() bool { return errors.Is(unwatched.Err(), agentbox.ErrBudget) })
	must(t, watched.Close())
	is(t, watched.Err(), agentbox.ErrBudget)

	shell(t, lasting, "true")
	must(t, lasting.Err())
	select {
	case <-done:
		t.Fatal("a live sandbox is done")
	default:
	}
	must(t, lasting.Close())
	<-done
	is(t, lasting.Err(), agentbox.ErrClosed)
}

func TestAShortageOfDescriptorsIsErrCapacity(t *testing.T) {
	box := newBox(t, nil)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	defer syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)

	// Each step lets the command get one descriptor further, in the library or in the binding.
	for limit := uint64(3); limit < 1000; limit++ {
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: usual.Max}))
		cmd := box.Command(background, "echo")
		cmd.Stdout = io.Discard
		err := cmd.Run()
		if err == nil && limit > 3 {
			return
		}
		is(t, err, agentbox.ErrCapacity, syscall.EMFILE)
	}
	t.Error("the command never ran")
}

// everyCall has one call for each way that the binding reaches the library.
func everyCall(t *testing.T, box *agentbox.Sandbox) map[string]func() error {
	hostFolder := t.TempDir()
	must(t, box.WriteFile(background, "file", pattern(1000)))
	return map[string]func() error{
		"Exec":      func() error { return errorOf(box.Exec(background, "true")) },
		"Usage":     func() error { return errorOf(box.Usage(background)) },
		"WriteFile": func() error { return box.WriteFile(background, "written", pattern(1000)) },
		"ReadDir":   func() error { return errorOf(box.ReadDir(background, ".")) },
		"CopyOut":   func() error { return errorOf(box.CopyOut(background, "file", hostFolder+"/out", nil)) },
		"Run": func() error {
			cmd := box.Command(background, "cat")
			cmd.Input, cmd.Stdout = pattern(1000), io.Discard
			return cmd.Run()
		},
		"Open": func() error {
			reader, err := box.Open(background, "file")
			if err != nil {
				return err
			}
			defer reader.Close()
			return errorOf(io.ReadAll(reader))
		},
		"Create": func() error {
			writer, err := box.Create(background, "created")
			if err != nil {
				return err
			}
			return errors.Join(errorOf(writer.Write(pattern(1000))), writer.Close())
		},
		"Dial": func() error {
			if err := errorOf(box.Dial(background, 9)); !errors.Is(err, syscall.ECONNREFUSED) {
				return err
			}
			return nil
		},
	}
}

func TestCloseWhileCallsAreInFlight(t *testing.T) {
	for round := 0; round < 15; round++ {
		box := newBox(t, nil)
		var working, finished sync.WaitGroup
		for name, call := range everyCall(t, box) {
			working.Add(1)
			finished.Add(1)
			go func(name string, call func() error) {
				defer finished.Done()
				err := call()
				if err != nil {
					t.Errorf("%s before Close: %v", name, err)
				}
				working.Done()
				for err == nil {
					err = call()
				}
				if again := call(); !errors.Is(err, agentbox.ErrClosed) || !errors.Is(again, agentbox.ErrClosed) {
					t.Errorf("%s: got %v during Close, and %v after", name, err, again)
				}
			}(name, call)
		}
		working.Wait()
		rival := make(chan error)
		go func() { rival <- box.Close() }()
		must(t, errors.Join(box.Close(), <-rival))
		finished.Wait()
	}
}

func TestACommandOutlivesClose(t *testing.T) {
	box := newBox(t, nil)
	cmd := box.Command(background, "sh", "-c", "echo ready; sleep 20")
	output := startReady(t, cmd)
	must(t, box.Close())
	must(t, errorOf(io.ReadAll(output)))
	must(t, cmd.Signal(syscall.SIGTERM))
	is(t, cmd.Wait(), agentbox.ErrClosed)
	equal(t, cmd.Result.Reason, agentbox.ReasonCancelled)
	equal(t, box.Info().Workspace, "/workspace")
}

func TestNoDescriptorsLeak(t *testing.T) {
	exercise := func() {
		box := newBox(t, nil)
		for _, call := range everyCall(t, box) {
			must(t, call())
		}
		is(t, errorOf(box.Open(background, "missing")), agentbox.ErrFile)
		must(t, box.Close())
	}
	exercise() // the first sandbox opens a link that the library keeps
	before := countIn(t, "fd")
	exercise()
	if after := countIn(t, "fd"); after > before {
		t.Errorf("descriptors went from %d to %d", before, after)
	}
}

func TestADroppedSandboxIsCollected(t *testing.T) {
	newBox(t, nil)
	before := countIn(t, "fd")
	box, err := agentbox.New(background, nil)
	must(t, err)
	must(t, errorOf(box.Create(background, "never closed")))
	equal(t, countIn(t, "fd") > before, true)

	for giveUp := time.Now().Add(20 * time.Second); countIn(t, "fd") > before; runtime.GC() {
		if time.Now().After(giveUp) {
			t.Fatal("its descriptors are still open")
		}
	}
}

func TestWaitingCommandsHoldNoThreads(t *testing.T) {
	const commands = 500
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	box := newBox(t, &agentbox.Options{
		Pids: 2 * commands, Memory: 2 << 30, CPUs: 2, ExecTimeout: 2 * time.Minute,
	})
	before := countIn(t, "task")

	var running sync.WaitGroup
	ended := make(chan error, commands)
	for i := 1; i <= commands; i++ {
		running.Add(1)
		go func() {
			arrived := sync.OnceFunc(running.Done)
			defer arrived()
			cmd := box.Command(background, "sh", "-c", "echo; exec sleep 100")
			cmd.Stdout = onWrite(arrived)
			ended <- cmd.Run()
		}()
	}
	running.Wait()
	equal(t, tasks(t, box), commands)
	gained := countIn(t, "task") - before
	t.Logf("%d waiting commands added %d threads", commands, gained)
	if gained > commands/10 {
		t.Error("that is too many")
	}

	must(t, box.Close())
	for i := 0; i < commands; i++ {
		if err := <-ended; !errors.Is(err, agentbox.ErrClosed) {
			t.Fatalf("got %v, want ErrClosed", err)
		}
	}
}
