package agentbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

const (
	spin        = "print('ready', flush=True)\nwhile True: pass"
	shortWhile  = 100 * time.Millisecond
	longEnough  = time.Second        // for a call to get under way on a busy machine
	withLibrary = "/usr/bin/python3" // Debian's, which has pandas and matplotlib
)

func runCode(t *testing.T, box *agentbox.Sandbox, source string, options *agentbox.CodeOptions) agentbox.CellResult {
	t.Helper()
	cell, err := box.RunCode(background, source, options)
	must(t, err)
	return cell
}

// value returns that of a cell that must succeed.
func value(t *testing.T, box *agentbox.Sandbox, source string) string {
	t.Helper()
	cell := runCode(t, box, source, nil)
	if !cell.OK {
		t.Fatalf("%s: %s", source, cell.Summary(0))
	}
	return cell.Text
}

// newInterpreter returns a sandbox whose interpreter is running, with kept = 42.
func newInterpreter(t *testing.T, options *agentbox.Options) *agentbox.Sandbox {
	t.Helper()
	box := newBox(t, options)
	must(t, errorOf(box.RunCode(background, "kept = 42", &agentbox.CodeOptions{Timeout: time.Minute})))
	return box
}

func raised(t *testing.T, cell agentbox.CellResult, name, part string) {
	t.Helper()
	if cell.Raised == nil {
		t.Fatalf("no %s: %s", name, cell.Summary(0))
	}
	equal(t, cell.Raised.Name, name)
	contains(t, cell.Raised.Value, part)
}

func TestCellsShareState(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		box := newBox(t, &agentbox.Options{Isolation: level})
		cell := runCode(t, box, "x = 21", nil)
		equal(t, cell.OK && !cell.HasValue && cell.Results == nil && cell.Raised == nil, true)

		cell = runCode(t, box, "import sys; print('out\\0'); print('err', file=sys.stderr); x * 2", nil)
		equal(t, cell.OK && cell.HasValue && !cell.StateLost, true)
		equal(t, cell.Text, "42")
		equal(t, string(cell.Stdout), "out\x00\n")
		same(t, cell.Results, []agentbox.Display{{Formats: map[string][]byte{"text/plain": []byte("42")}, IsValue: true}})
		contains(t, cell.Summary(0), "[stderr]\nerr\n[value]\n42\n[")

		cell = runCode(t, box, "type('Blank', (), {'__repr__': lambda _: ''})()", nil)
		equal(t, cell.HasValue && cell.Text == "", true)
	})
}

func TestACellsFailureIsAResult(t *testing.T) {
	box := newInterpreter(t, nil)
	cell := runCode(t, box, "x = 1\nx / 0", nil)
	raised(t, cell, "ZeroDivisionError", "by zero")
	equal(t, !cell.OK && cell.ExitCode == 1 && !cell.StateLost, true)
	contains(t, cell.Raised.Traceback, "x / 0")
	contains(t, cell.Summary(0), "[error]\n"+cell.Raised.Traceback)

	cell = runCode(t, box, "import os; os._exit(0)", nil)
	equal(t, !cell.OK && cell.StateLost, true)
	raised(t, runCode(t, box, "kept", nil), "NameError", "kept")
}

func TestACellsLimits(t *testing.T) {
	box := newInterpreter(t, nil)
	cell := runCode(t, box, "'x' * 100000", nil)
	equal(t, len(cell.Summary(1000)) <= 1000, true)
	contains(t, cell.Summary(1<<40), cell.Text)

	cell = runCode(t, box, "print('x' * 99); 'y' * 99", &agentbox.CodeOptions{MaxOutput: 10})
	equal(t, cell.Truncated && len(cell.Stdout) == 10 && cell.StdoutTotal == 100 && len(cell.Text) == 10, true)

	cell = runCode(t, box, spin, &agentbox.CodeOptions{CPUTime: shortWhile})
	equal(t, cell.Reason, agentbox.ReasonCPUTime)
	equal(t, cell.StateLost, true)
}

func TestBadCellsAreRefusedByName(t *testing.T) {
	box := newInterpreter(t, nil)
	for step, options := range map[string]*agentbox.CodeOptions{
		"timeout":    {Timeout: -1},
		"cpu_time":   {CPUTime: -1},
		"max_output": {MaxOutput: -1},
		"tools":      {Tools: map[string]agentbox.Tool{"not a name": echo}},
	} {
		err := errorOf(box.RunCode(background, "kept = 0", options))
		is(t, err, agentbox.ErrPolicy)
		equal(t, failureIn(t, err).Step, step)
	}
	is(t, errorOf(box.RunCode(background, "kept = 0", offer(nil))), agentbox.ErrPolicy)

	err := errorOf(box.RunCode(background, "kept = 0\x00", nil))
	is(t, err, agentbox.ErrPolicy)
	contains(t, err.Error(), "code contains a NUL")
	equal(t, failureIn(t, err).SandboxID, box.ID())
	equal(t, value(t, box, "kept"), "42")
}

func TestRichResults(t *testing.T) {
	cell, err := agentbox.RunCode(background, &agentbox.Options{Python: withLibrary, CPUs: 2}, `
import matplotlib.pyplot as plt
class Rich:
    def _repr_html_(self): return "<b>"
    def _repr_markdown_(self): return "**"
    def _repr_latex_(self): return "$x$"
    def _repr_svg_(self): return "<svg/>"
    def _repr_jpeg_(self): return b"\xff\0"
    def _repr_json_(self): return [1]
plt.plot([1, 4, 9])
plt.show()
Rich()`, &agentbox.CodeOptions{Timeout: 2 * time.Minute})
	must(t, err)
	if len(cell.Results) != 2 {
		t.Fatalf("%d results: %s", len(cell.Results), cell.Summary(0))
	}
	figure, rich := cell.Results[0], cell.Results[1]
	must(t, errorOf(png.Decode(bytes.NewReader(figure.PNG()))))
	equal(t, !figure.IsValue && figure.HTML() == "" && rich.IsValue && rich.PNG() == nil, true)
	same(t, []string{rich.Text(), rich.HTML(), rich.Markdown(), rich.LaTeX(), rich.SVG(), string(rich.JPEG()), string(rich.JSON())},
		[]string{cell.Text, "<b>", "**", "$x$", "<svg/>", "\xff\x00", "[1]"})
}

func TestImportGuidance(t *testing.T) {
	box := newBox(t, &agentbox.Options{AllowImports: []string{"math", "sys"}, RestrictBuiltins: true})
	value(t, box, "import math, sys")
	raised(t, runCode(t, box, "import time", nil), "ImportError", "math, sys")
	raised(t, runCode(t, box, "eval('1')", nil), "PermissionError", "eval")

	box = newBox(t, &agentbox.Options{BlockImports: []string{"@system"}})
	value(t, box, "import time; eval('1')")
	raised(t, runCode(t, box, "import os", nil), "ImportError", "'os'")

	options, err := agentbox.LoadPolicy(writePolicy(t, "allow_imports = ,"))
	must(t, err)
	same(t, options.AllowImports, []string{})
	raised(t, runCode(t, newBox(t, options), "import math", nil), "ImportError", "'math'")
}

func TestWhichTimeoutAppliesToACell(t *testing.T) {
	box := newInterpreter(t, &agentbox.Options{ExecTimeout: shortWhile / 2})
	distant, cancel := context.WithTimeout(background, time.Minute)
	defer cancel()
	timesOut := func(ctx context.Context, timeout time.Duration) {
		t.Helper()
		cell, err := box.RunCode(ctx, spin, &agentbox.CodeOptions{Timeout: timeout})
		must(t, err)
		equal(t, cell.Reason, agentbox.ReasonTimeout)
	}
	timesOut(background, 0)
	timesOut(distant, shortWhile)
	near, cancel := context.WithTimeout(background, longEnough)
	defer cancel()
	timesOut(near, time.Minute)
	<-near.Done()
	is(t, errorOf(box.RunCode(near, "kept = 0", nil)), context.DeadlineExceeded)

	cell, err := box.RunCode(distant, "import time; time.sleep(0.1); kept", nil)
	must(t, err)
	equal(t, cell.Text, "42")
}

func TestCancellingACell(t *testing.T) {
	box := newInterpreter(t, nil)
	cancelled := func(source string) agentbox.CellResult {
		ctx, cancel := context.WithCancel(background)
		defer cancel()
		cell, err := box.RunCode(ctx, source, &agentbox.CodeOptions{Stdout: onWrite(cancel)})
		must(t, err)
		equal(t, cell.Reason, agentbox.ReasonCancelled)
		return cell
	}
	equal(t, cancelled(spin).StateLost, false)
	equal(t, value(t, box, "kept"), "42")
	equal(t, cancelled("import signal; signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\n"+spin).StateLost, true)
}

func TestACellStreams(t *testing.T) {
	box := newInterpreter(t, nil)
	var out, both bytes.Buffer
	const source = "import sys; print('x' * 999999); print('err', file=sys.stderr)"
	cell := runCode(t, box, source, &agentbox.CodeOptions{Stdout: &out, MaxOutput: 10})
	equal(t, out.String() == strings.Repeat("x", 999999)+"\n", true)
	equal(t, len(cell.Stdout), 10)
	equal(t, string(cell.Stderr), "err\n")

	runCode(t, box, source, &agentbox.CodeOptions{Stdout: &both, Stderr: &both})
	equal(t, both.Len(), 1000004)
}

func TestAFailedWriteCancelsTheCell(t *testing.T) {
	box := newInterpreter(t, nil)
	reader, writer := io.Pipe()
	reader.Close()
	cell, err := box.RunCode(background, spin, &agentbox.CodeOptions{Stdout: writer})
	equal(t, err, io.ErrClosedPipe)
	equal(t, cell.Reason, agentbox.ReasonCancelled)
	equal(t, value(t, box, "kept"), "42")
}

func TestABlockedWriterDoesntKeepACellRunning(t *testing.T) {
	box := newInterpreter(t, nil)
	value(t, box, "import signal")
	for _, size := range []int{10, 5 << 20} {
		var out bytes.Buffer
		var next agentbox.CellResult
		block := sync.OnceFunc(func() { next, _ = box.RunCode(background, "kept", nil) }) // until the cell is over
		cell := runCode(t, box, fmt.Sprintf(`
signal.signal(signal.SIGINT, signal.SIG_IGN)  # which follows the interrupt, and would cut the last write short
try:
    print('ready', flush=True)
    while True: pass
finally:
    with open(1, 'wb', closefd=False) as out:  # buffered, so it goes on after a signal
        out.write(b'x' * %d)`, size), &agentbox.CodeOptions{Timeout: longEnough, Stdout: io.MultiWriter(onWrite(block), &out)})
		equal(t, cell.Reason, agentbox.ReasonTimeout)
		equal(t, next.Text, "42")
		equal(t, cell.Truncated, size > 10)
		equal(t, bytes.Equal(out.Bytes(), cell.Stdout), size == 10)
		equal(t, bytes.HasPrefix(cell.Stdout, out.Bytes()), true)
	}
}

func TestConcurrentCellsTakeTurns(t *testing.T) {
	const callers, rounds = 8, 10
	box := newInterpreter(t, nil)
	together(t, callers, func(caller int) error {
		for i := 0; i < rounds; i++ {
			cell, err := box.RunCode(background, fmt.Sprintf("kept += 1; tool(%d)['args']", caller), offer(echo))
			if err != nil || cell.Text != fmt.Sprintf("[%d]", caller) {
				return errors.Join(err, errors.New(cell.Summary(0)))
			}
		}
		return nil
	})
	equal(t, value(t, box, "kept"), fmt.Sprint(42+callers*rounds))
}

func together(t *testing.T, count int, work func(int) error) {
	t.Helper()
	ended := make(chan error)
	for i := 0; i < count; i++ {
		go func(i int) { ended <- work(i) }(i)
	}
	for i := 0; i < count; i++ {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestCloseEndsRunningAndWaitingCells(t *testing.T) {
	const waiting = 100
	box := newInterpreter(t, nil)
	threads, descriptors := countIn(t, "task"), countIn(t, "fd")
	running, ended := make(chan struct{}), make(chan error)
	start := func(options *agentbox.CodeOptions) {
		go func() {
			ended <- errorOf(box.RunCode(background, "print(flush=True); import time; time.sleep(20)", options))
		}()
	}
	start(&agentbox.CodeOptions{Stdout: onWrite(sync.OnceFunc(func() { close(running) }))})
	<-running
	for i := 0; i < waiting; i++ {
		start(nil)
	}
	eventually(t, "each cell has its three descriptors", func() bool { return countIn(t, "fd") >= descriptors+3*waiting })
	if gained := countIn(t, "task") - threads; gained > waiting/4 {
		t.Errorf("%d waiting cells added %d threads", waiting, gained)
	}

	must(t, box.Close())
	for i := 0; i <= waiting; i++ {
		is(t, <-ended, agentbox.ErrClosed)
	}
	is(t, errorOf(box.RunCode(background, "1", nil)), agentbox.ErrClosed)
	equal(t, countIn(t, "fd") < descriptors, true)
}

// eventually is for a change that raises no event.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func TestACellIsLogged(t *testing.T) {
	log := newRecorder()
	must(t, errorOf(agentbox.RunCode(background, &agentbox.Options{AuditLogger: log.logger}, "1 / 0", nil)))
	equal(t, log.events(), "INFO:create INFO:start INFO:exec INFO:destroy")
	same(t, log.field(t, "exec", "exit_code"), int64(1))
}
