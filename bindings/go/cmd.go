package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// ErrTruncated comes from [Cmd.Output] and [Cmd.CombinedOutput], together with the bytes that were
// kept, when a command succeeded but wrote more than MaxOutput.
var ErrTruncated = errors.New("agentbox: output was cut; raise max_output, or stream it")

// A Cmd is a command to run in a sandbox, once, in the manner of os/exec. Make it with
// [Sandbox.Command]. Signal, Resize and Kill are safe from any goroutine.
type Cmd struct {
	_ growable

	Args []string // Args[0] is looked up in the guest's PATH
	Env  []string // as in Options, and over those
	Cwd  string   // absolute, or relative to the workspace; default: Options.Cwd

	// Input is the whole of stdin. Set at most one of Input and Stdin; with neither, the command
	// reads from /dev/null.
	Input []byte

	// Stdin is copied to the command. Wait waits for a Read in progress, unless Stdin is an
	// *os.File, the context has ended or the sandbox is closed.
	Stdin io.Reader

	// Output to a nil writer is discarded, unless the method used captures it. If both are the same
	// writer, it gets both streams in the order written.
	Stdout, Stderr io.Writer

	// Timeout bounds wall time, as does the context's deadline. With neither, a command that is
	// given to Start has the sandbox's SpawnTimeout, by default none, and any other its ExecTimeout.
	Timeout time.Duration
	CPUTime time.Duration // of the command and its descendants together

	// MaxOutput keeps the first and last halves of each stream. A writer or pipe has no cap unless
	// it is set here, and then the last half arrives at the end.
	MaxOutput int64

	Terminal      bool // run on a private terminal, whose output is stdout
	Rows, Columns int  // of that terminal: 24 by 80

	Result *Result // set once the command has been waited for

	box      *Sandbox
	ctx      context.Context
	started  bool
	job      atomic.Pointer[job]
	plumbing plumbing
	ending   chan ending // from Start to Wait
}

type ending struct {
	result *Result
	err    error
}

// Command prepares a command. No shell is involved. When the context ends, the command is killed
// with all its descendants.
func (s *Sandbox) Command(ctx context.Context, name string, args ...string) *Cmd {
	return &Cmd{Args: append([]string{name}, args...), box: s, ctx: ctx}
}

// Exec runs a command to its end and captures its output. It is short for [Sandbox.Command] and
// [Cmd.Exec].
func (s *Sandbox) Exec(ctx context.Context, name string, args ...string) (Result, error) {
	return s.Command(ctx, name, args...).Exec()
}

// Shell is Exec of a script for /bin/sh.
func (s *Sandbox) Shell(ctx context.Context, script string) (Result, error) {
	return s.Exec(ctx, "/bin/sh", "-c", script)
}

// Run is Exec in a fresh sandbox, which it then closes. options may be nil.
func Run(ctx context.Context, options *Options, name string, args ...string) (Result, error) {
	s, err := New(ctx, options)
	if err != nil {
		return Result{}, err
	}
	result, err := s.Exec(ctx, name, args...)
	return result, firstError(err, s.Close())
}

// Set is like [Options.Set], for "timeout", "cpu_time", "max_output" and "cwd".
func (c *Cmd) Set(name, value string) error {
	var a arena
	defer a.free()
	cName, cValue := a.text("an option's name", name), a.text(name, value)
	if a.err != nil {
		return c.box.mark(a.err)
	}
	parsed := C.sandbox_command{size: C.sizeof_sandbox_command}
	var failure C.sandbox_error
	if err := check(C.sandbox_command_set(&parsed, cName, cValue, &failure), &failure); err != nil {
		return c.box.mark(err)
	}
	override(&c.Timeout, goDuration(parsed.timeout))
	override(&c.CPUTime, goDuration(parsed.cpu_time))
	override(&c.MaxOutput, goAmount(parsed.max_output))
	overrideText(&c.Cwd, parsed.cwd)
	return nil
}

// Exec runs the command to its end, and captures each stream that has no writer. However the
// command ends, by timeout or cancellation too, that is a result. An error means that the sandbox
// failed or was closed, that the command was refused or its context had ended before it began, or
// that one of the caller's own streams failed.
func (c *Cmd) Exec() (Result, error) {
	err := c.run(captured, captured)
	if c.Result == nil {
		return Result{}, err
	}
	return *c.Result, firstError(err, c.plumbing.err)
}

// Run runs the command to its end. Unless it exits with 0, the error is an [*ExitError].
func (c *Cmd) Run() error {
	return c.verdict(c.run(discarded, discarded))
}

// Output is Run that returns stdout. Unless Stderr is set, an [*ExitError] holds stderr.
func (c *Cmd) Output() ([]byte, error) {
	if c.Stdout != nil || c.plumbing.streams[stdout] != nil {
		return nil, c.box.mark(refuse("stdout", "Stdout is already set"))
	}
	return c.output(captured)
}

// CombinedOutput is Run that returns stdout and stderr together, in the order written.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	if c.Stdout != nil || c.Stderr != nil || c.plumbing.streams[stdout] != nil || c.plumbing.streams[stderr] != nil {
		return nil, c.box.mark(refuse("stdout", "Stdout or Stderr is already set"))
	}
	return c.output(merged)
}

func (c *Cmd) output(stderrMode streamMode) ([]byte, error) {
	err := c.verdict(c.run(captured, stderrMode))
	if c.Result == nil {
		return nil, err
	}
	if err == nil && c.Result.StdoutTotal > int64(len(c.Result.Stdout)) {
		err = c.box.mark(ErrTruncated)
	}
	return c.Result.Stdout, err
}

// Start starts the command, which then needs [Cmd.Wait]. A program that is missing is reported by
// Wait, as [ReasonExecFailed].
func (c *Cmd) Start() error {
	if err := c.start(discarded, discarded, false); err != nil {
		return err
	}
	// Input moves only while someone waits, and the caller may read a pipe before it does.
	done := make(chan ending, 1)
	go func() { done <- c.await() }()
	c.ending = done
	return nil
}

// Wait waits for the main process to end and for its output to be copied, and closes the pipes.
// Processes that it left in the background live on. Errors are as from [Cmd.Run].
func (c *Cmd) Wait() error {
	done := c.ending
	if done == nil {
		return c.box.mark(refuse("wait", "Wait needs a command that Start has started, and is called once"))
	}
	c.ending = nil
	return c.verdict(c.conclude(<-done))
}

// Signal sends a signal to the main process. After Wait the error matches os.ErrProcessDone.
func (c *Cmd) Signal(signal os.Signal) error {
	number, ok := signal.(syscall.Signal)
	if !ok || syscall.Signal(C.int(number)) != number {
		return c.box.mark(refuse("signal", "there is no signal %v", signal))
	}
	return c.order(func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
		return C.sandbox_job_signal(handle, C.int(number), failure)
	})
}

// Resize changes the size of the command's terminal.
func (c *Cmd) Resize(rows, columns int) error {
	var a arena
	cRows, cColumns := a.small("rows", rows), a.small("columns", columns)
	if a.err != nil {
		return c.box.mark(a.err)
	}
	return c.order(func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
		return C.sandbox_job_resize(handle, cRows, cColumns, failure)
	})
}

// Kill kills the command and all its descendants, without waiting. It ends as [ReasonCancelled].
func (c *Cmd) Kill() error {
	return c.order(cancelJob)
}

func (c *Cmd) order(call jobCall) error {
	j := c.job.Load()
	if j == nil {
		return c.box.mark(refuse("command", "the command hasn't been started"))
	}
	err := j.use(call)
	if errors.Is(err, os.ErrClosed) {
		err = os.ErrProcessDone
	}
	return c.box.mark(err)
}

func (c *Cmd) run(stdoutMode, stderrMode streamMode) error {
	if err := c.start(stdoutMode, stderrMode, true); err != nil {
		return err
	}
	return c.conclude(c.await())
}

// start takes the modes of the streams that have neither a writer nor a pipe.
func (c *Cmd) start(stdoutMode, stderrMode streamMode, bounded bool) error {
	if c.box == nil || c.started {
		return c.box.mark(refuse("command", "a Cmd comes from Sandbox.Command, and runs once"))
	}
	c.started = true
	modes, err := c.plan(stdoutMode, stderrMode)
	var j *job
	if err == nil {
		j, err = c.spawn(modes, bounded)
	}
	if err != nil {
		c.plumbing.close()
		return c.box.mark(err)
	}
	if err := c.plumbing.connect(j); err != nil {
		c.plumbing.close()
		j.free()
		return c.box.mark(err)
	}
	c.job.Store(j)
	return nil
}

func (c *Cmd) spawn(modes [3]streamMode, bounded bool) (*job, error) {
	var a arena
	argv := a.texts("argv", c.Args)
	command := C.sandbox_command{
		size:         C.sizeof_sandbox_command,
		env:          a.texts("env", c.Env),
		cwd:          a.optionalText("cwd", c.Cwd),
		input:        a.bytes(c.Input),
		input_length: C.size_t(len(c.Input)),
		cpu_time:     seconds(c.CPUTime),
		max_output:   a.amount("max_output", c.MaxOutput),
		stdin_mode:   C.uint32_t(modes[stdin]),
		stdout_mode:  C.uint32_t(modes[stdout]),
		stderr_mode:  C.uint32_t(modes[stderr]),
		rows:         a.small("rows", c.Rows),
		columns:      a.small("columns", c.Columns),
	}
	if c.Terminal {
		command.terminal = 1
	}
	usual := c.box.info.SpawnTimeout
	if bounded {
		usual = c.box.info.ExecTimeout // to the library, every command here is a spawn
	}
	return c.box.startJob(c.ctx, a, func(box *C.sandbox, job **C.sandbox_job, failure *C.sandbox_error) C.int {
		command.timeout = timeout(c.ctx, c.Timeout, usual)
		return C.sandbox_spawn(box, argv, &command, job, failure)
	})
}

// await waits for the main process to end.
func (c *Cmd) await() ending {
	defer c.plumbing.expectEnd()
	j := c.job.Load()
	var cResult *C.sandbox_result
	err := j.finish(func(handle *C.sandbox_job, failure *C.sandbox_error) C.int {
		return C.sandbox_job_wait(handle, 0, &cResult, failure)
	})
	if err != nil {
		_ = j.use(cancelJob) // it may still be running if it was the waiting that failed
		return ending{err: err}
	}
	defer C.sandbox_result_free(cResult)
	result := goResult(cResult)
	if result.Reason == ReasonCancelled && c.box.isClosing() {
		err = c.box.mark(ErrClosed)
	}
	return ending{&result, err}
}

// conclude releases the job, and returns the sandbox's failure if there was one.
func (c *Cmd) conclude(end ending) error {
	j := c.job.Load()
	c.plumbing.drain(c.ctx, c.box.closing)
	c.plumbing.close()
	j.free()
	c.Result = end.result
	if c.Result != nil && c.plumbing.abandoned {
		c.Result.Truncated = true
	}
	return end.err
}

// verdict ranks failures as os/exec does: the command's own before that of copying its streams.
func (c *Cmd) verdict(err error) error {
	if err != nil {
		return err
	}
	if c.Result.OK {
		return c.plumbing.err
	}
	exit := &ExitError{Result: *c.Result, Labels: maps.Clone(c.box.origin.labels)}
	if exit.Reason == ReasonCancelled || exit.Reason == ReasonTimeout {
		exit.cause = contextError(c.ctx)
	}
	return exit
}

func firstError(first, second error) error {
	if first != nil {
		return first
	}
	return second
}
