package agentbox_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

// ended returns a context that is cancelled already.
func ended() context.Context {
	ctx, cancel := context.WithCancel(background)
	cancel()
	return ctx
}

func TestCancellationKillsTheWholeCommand(t *testing.T) {
	box := newBox(t, nil)
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	cmd := box.Command(ctx, "sh", "-c", "sleep 20 & echo ready; wait")
	startReady(t, cmd)
	equal(t, tasks(t, box), 2)
	cancel()
	err := cmd.Wait()
	is(t, err, context.Canceled)
	equal(t, exitError(t, err).Reason, agentbox.ReasonCancelled)
	equal(t, tasks(t, box), 0)

	is(t, errorOf(box.Exec(ctx, "touch", "ran")), context.Canceled)
	equal(t, shell(t, box, "ls"), "")
}

func TestCancellationIsAResultOfExec(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	cmd := newBox(t, nil).Command(ctx, "sh", "-c", "echo before; echo ready >&2; sleep 20")
	cmd.Stderr = onWrite(cancel)
	result, err := cmd.Exec()
	must(t, err)
	equal(t, result.Reason, agentbox.ReasonCancelled)
	equal(t, string(result.Stdout), "before\n")
}

func TestWhichTimeoutApplies(t *testing.T) {
	box := newBox(t, &agentbox.Options{ExecTimeout: 20 * time.Millisecond})
	distant, cancel := context.WithTimeout(background, time.Minute)
	defer cancel()

	err := box.Command(background, "sleep", "20").Run()
	equal(t, exitError(t, err).Reason, agentbox.ReasonTimeout)
	equal(t, errors.Is(err, context.DeadlineExceeded), false)
	must(t, box.Command(distant, "sleep", "0.2").Run())

	cmd := box.Command(background, "sleep", "0.2")
	must(t, cmd.Start())
	must(t, cmd.Wait())

	cmd = box.Command(distant, "sleep", "20")
	cmd.Timeout = 20 * time.Millisecond
	equal(t, exitError(t, cmd.Run()).Reason, agentbox.ReasonTimeout)

	near, cancel := context.WithTimeout(background, 500*time.Millisecond)
	defer cancel()
	cmd = box.Command(near, "sleep", "20")
	cmd.Timeout = time.Minute
	err = cmd.Run()
	equal(t, exitError(t, err).Reason, agentbox.ReasonTimeout)
	is(t, err, context.DeadlineExceeded)
}

func TestTheContextOfNewCoversOnlyCreation(t *testing.T) {
	ctx, cancel := context.WithCancel(background)
	box, err := agentbox.New(ctx, nil)
	must(t, err)
	defer box.Close()
	cancel()
	equal(t, shell(t, box, "echo alive"), "alive\n")
	is(t, errorOf(agentbox.New(ctx, nil)), context.Canceled)
}

func TestCancellingCreationAtAnyPoint(t *testing.T) {
	for delay := time.Duration(0); delay < 5*time.Millisecond; delay += 250 * time.Microsecond {
		ctx, cancel := context.WithTimeout(background, delay)
		if box, err := agentbox.New(ctx, nil); err != nil {
			is(t, err, context.DeadlineExceeded)
		} else {
			equal(t, shell(t, box, "echo alive"), "alive\n")
			must(t, box.Close())
		}
		cancel()
	}
}

func TestAContextEndsFileCalls(t *testing.T) {
	box := newBox(t, nil)
	shell(t, box, "truncate -s 200M sparse")
	ctx, cancel := context.WithCancel(background)
	reader, err := box.Open(ctx, "sparse")
	must(t, err)
	defer reader.Close()
	cancel()
	is(t, errorOf(io.Copy(io.Discard, reader)), context.Canceled)
	is(t, errorOf(box.Stat(ctx, "sparse")), context.Canceled)
	is(t, errorOf(box.Usage(ctx)), context.Canceled)
	is(t, errorOf(box.CopyOut(ctx, "sparse", t.TempDir()+"/out", nil)), context.Canceled)

	ctx, cancel = context.WithTimeout(background, longEnough)
	defer cancel()
	reader, err = box.Open(ctx, "sparse")
	must(t, err)
	defer reader.Close()
	<-ctx.Done()
	is(t, errorOf(io.Copy(io.Discard, reader)), context.DeadlineExceeded)
}
