package agentbox_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"agentbox.invalid/agentbox"
)

func TestAGuestsFailureIsAResultOfExecAndAnErrorOfRun(t *testing.T) {
	box := newBox(t, nil)
	result, err := box.Exec(background, "no-such-program")
	must(t, err)
	equal(t, result.Reason, agentbox.ReasonExecFailed)
	equal(t, result.ExitCode, 127)
	is(t, errorOf(box.Exec(background, "")), agentbox.ErrPolicy)

	must(t, box.Command(background, "true").Run())
	cmd := box.Command(background, "sh", "-c", "echo out; echo why >&2; exit 3")
	output, err := cmd.Output()
	exit := exitError(t, err)
	equal(t, string(output), "out\n")
	equal(t, string(exit.Stderr), "why\n")
	equal(t, exit.ExitCode(), 3)
	equal(t, exit.Error(), "exited with status 3")
	equal(t, cmd.Result.WallTime > 0 && cmd.Result.PeakMemory > 0, true)
}

func TestTruncation(t *testing.T) {
	box := newBox(t, &agentbox.Options{MaxOutput: 6})
	result, err := box.Shell(background, "printf abcdefghij; printf xy >&2")
	must(t, err)
	equal(t, result.Truncated && result.LimitsHit.Has(agentbox.LimitMaxOutput), true)
	equal(t, [2]int64{result.StdoutTotal, result.StderrTotal}, [2]int64{10, 2})
	equal(t, [2]int{result.StdoutCut, result.StderrCut}, [2]int{3, 2})
	contains(t, result.Summary(0), "abc\n[... 4 bytes left out ...]\nhij\n[stderr]\nxy\n")

	output, err := box.Command(background, "printf", "abcdefghij").Output()
	is(t, err, agentbox.ErrTruncated)
	equal(t, string(output), "abchij")

	for limit, want := range map[int64]string{0: "abcdefghij", 4: "abij"} {
		var streamed strings.Builder
		cmd := box.Command(background, "printf", "abcdefghij")
		cmd.Stdout, cmd.MaxOutput = &streamed, limit
		must(t, cmd.Run())
		equal(t, streamed.String(), want)
	}
}

func TestSummaryIsBoundedAndClean(t *testing.T) {
	result, err := newBox(t, nil).Shell(background, `printf 'head\377\033\0'; seq 20000; exit 4`)
	must(t, err)
	for limit, most := range map[int]int{0: 16384, 300: 300, agentbox.Unlimited: 1 << 20} {
		summary := result.Summary(limit)
		equal(t, len(summary) <= most && utf8.ValidString(summary), true)
		equal(t, strings.ContainsAny(summary, "\x00\x1b"), false)
		equal(t, strings.HasPrefix(summary, "head"), true)
		equal(t, strings.HasSuffix(summary, "20000\n[exited with status 4]"), true)
		equal(t, strings.Contains(summary, "left out"), limit != agentbox.Unlimited)
	}

	result.Stdout = result.Stdout[:4] // StdoutCut now points far past the end
	contains(t, result.Summary(0), "head\n[... ")
	equal(t, agentbox.Result{}.Summary(0), "[]")
}

func TestLargeStreams(t *testing.T) {
	box := newBox(t, nil)
	data := pattern(6 << 20)

	var out, errs bytes.Buffer
	cmd := box.Command(background, "sh", "-c", "tee copy; cat copy >&2")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(data), &out, &errs
	must(t, cmd.Run())
	equal(t, bytes.Equal(out.Bytes(), data) && bytes.Equal(errs.Bytes(), data), true)

	cmd = box.Command(background, "cat")
	cmd.Input = data
	output, err := cmd.Output()
	must(t, err)
	equal(t, bytes.Equal(output, data), true)
}

func TestInputMovesBeforeWaitAndOutlivesTheCallersSlice(t *testing.T) {
	cmd := newBox(t, nil).Command(background, "cat")
	cmd.Input = pattern(2 << 20)
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	clear(cmd.Input)
	cmd.Input = nil
	runtime.GC()
	output, err := io.ReadAll(pipe)
	must(t, err)
	equal(t, bytes.Equal(output, pattern(2<<20)), true)
	must(t, cmd.Wait())
}

func TestMergedOutputKeepsItsOrder(t *testing.T) {
	box := newBox(t, nil)
	const script, want = "echo 1; echo 2 >&2; echo 3", "1\n2\n3\n"
	output, err := box.Command(background, "sh", "-c", script).CombinedOutput()
	must(t, err)
	equal(t, string(output), want)

	var both bytes.Buffer
	cmd := box.Command(background, "sh", "-c", script)
	cmd.Stdout, cmd.Stderr = &both, &both
	must(t, cmd.Run())
	equal(t, both.String(), want)

	cmd = box.Command(background, "sh", "-c", script)
	cmd.Stdout, cmd.Stderr = onWrite(func() {}), onWrite(func() {}) // == would panic on these
	must(t, cmd.Run())
}

func TestPipes(t *testing.T) {
	cmd := newBox(t, nil).Command(background, "sh", "-c", "echo ready; cat; echo done >&2")
	input, err := cmd.StdinPipe()
	must(t, err)
	errs, err := cmd.StderrPipe()
	must(t, err)
	early := make(chan error)
	go func() { early <- errorOf(io.WriteString(input, "ping\n")) }()
	output := startReady(t, cmd)
	must(t, <-early)
	equal(t, readLine(t, output), "ping")
	must(t, input.Close())
	rest, err := io.ReadAll(errs)
	must(t, err)
	equal(t, string(rest), "done\n")
	must(t, cmd.Wait())

	is(t, errorOf(errs.Read(make([]byte, 1))), fs.ErrClosed)
	is(t, errorOf(input.Write([]byte("late"))), fs.ErrClosed)
}

func TestAFailedStartClosesThePipes(t *testing.T) {
	cmd := newBox(t, nil).Command(background, "")
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	is(t, cmd.Start(), agentbox.ErrPolicy)
	is(t, errorOf(io.ReadAll(pipe)), fs.ErrClosed)
}

func TestFailuresOfTheCallersStreams(t *testing.T) {
	box := newBox(t, nil)
	broken := errors.New("broken")

	cmd := box.Command(background, "cat")
	cmd.Stdin = iotest.ErrReader(broken)
	is(t, cmd.Run(), broken)

	reader, writer := io.Pipe()
	reader.CloseWithError(broken)
	cmd = box.Command(background, "head", "-c", "50000000", "/dev/zero")
	cmd.Stdout = writer
	result, err := cmd.Exec()
	is(t, err, broken)
	equal(t, result.Signal, syscall.SIGPIPE)

	cmd = box.Command(background, "true") // unread input is no failure
	cmd.Stdin = bytes.NewReader(make([]byte, 4<<20))
	must(t, cmd.Run())
}

func TestASilentStdinDoesNotHoldWait(t *testing.T) {
	box := newBox(t, nil)
	file, other, err := os.Pipe()
	must(t, err)
	defer file.Close()
	defer other.Close()
	cmd := box.Command(background, "true")
	cmd.Stdin = file
	must(t, cmd.Run())

	reader, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	cmd = box.Command(ctx, "sh", "-c", "echo ready; cat")
	cmd.Stdin, cmd.Stdout = reader, onWrite(cancel)
	is(t, cmd.Run(), context.Canceled)
}

func TestSignalAndKill(t *testing.T) {
	box := newBox(t, nil)
	cmd := box.Command(background, "sh", "-c", "trap 'exit 7' USR1; echo ready; sleep 20 & wait")
	is(t, cmd.Signal(syscall.SIGUSR1), agentbox.ErrPolicy)
	startReady(t, cmd)
	is(t, cmd.Signal(syscall.Signal(999)), agentbox.ErrPolicy)
	must(t, cmd.Signal(syscall.SIGUSR1))
	equal(t, exitError(t, cmd.Wait()).ExitCode(), 7)
	is(t, cmd.Signal(os.Interrupt), os.ErrProcessDone)

	cmd = box.Command(background, "sh", "-c", "echo ready; sleep 20")
	startReady(t, cmd)
	must(t, cmd.Kill())
	exit := exitError(t, cmd.Wait())
	equal(t, exit.Reason, agentbox.ReasonCancelled)
	equal(t, errors.Is(exit, context.Canceled), false)
}

func TestTerminal(t *testing.T) {
	box := newBox(t, nil)
	cmd := box.Command(background, "sh", "-c",
		"trap 'stty size; exit 0' WINCH; echo ready; stty size >&2; sleep 20 & wait")
	cmd.Terminal, cmd.Rows, cmd.Columns = true, 30, 100
	output := startReady(t, cmd)
	equal(t, readLine(t, output), "30 100")
	is(t, cmd.Resize(-1, 50), agentbox.ErrPolicy)
	must(t, cmd.Resize(40, 120))
	equal(t, readLine(t, output), "40 120")
	must(t, cmd.Wait())

	cmd = box.Command(background, "test", "-t", "1")
	must(t, cmd.Start())
	is(t, cmd.Resize(40, 120), agentbox.ErrPolicy)
	equal(t, exitError(t, cmd.Wait()).ExitCode(), 1)
}

func TestMisuseOfACmd(t *testing.T) {
	box := newBox(t, nil)
	cmd := box.Command(background, "true")
	is(t, cmd.Wait(), agentbox.ErrPolicy)
	cmd.Stdout = io.Discard
	is(t, errorOf(cmd.StdoutPipe()), agentbox.ErrPolicy)
	is(t, errorOf(cmd.Output()), agentbox.ErrPolicy)
	is(t, errorOf(cmd.CombinedOutput()), agentbox.ErrPolicy)
	must(t, cmd.Start())
	is(t, errorOf(cmd.StdinPipe()), agentbox.ErrPolicy)
	must(t, cmd.Wait())
	is(t, cmd.Wait(), agentbox.ErrPolicy)
	is(t, cmd.Run(), agentbox.ErrPolicy)
	is(t, new(agentbox.Cmd).Run(), agentbox.ErrPolicy)

	cmd = box.Command(background, "true")
	cmd.Input, cmd.Stdin = []byte("a"), strings.NewReader("b")
	is(t, cmd.Run(), agentbox.ErrPolicy)
}

func TestAFileAsStdinKeepsWhatComesAfterTheCommand(t *testing.T) {
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	box := newBox(t, nil)
	_, err = writer.WriteString("for the guest\n")
	must(t, err)
	cmd := box.Command(background, "head", "-n", "1")
	cmd.Stdin = reader
	output, err := cmd.Output()
	must(t, err)
	equal(t, string(output), "for the guest\n")

	_, err = writer.WriteString("for the host\n")
	must(t, err)
	must(t, writer.Close())
	_, err = box.Exec(background, "true")
	must(t, err)
	rest, err := io.ReadAll(reader)
	must(t, err)
	equal(t, string(rest), "for the host\n")
}
