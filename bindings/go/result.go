package agentbox

// #include <agentbox.h>
import "C"

import (
	"syscall"
	"time"
	"unsafe"
)

const usualSummaryLimit = 16384

// A Result says how a command ended and what it wrote.
type Result struct {
	_ growable

	SandboxID string // of the sandbox that it ran in

	OK       bool // it exited, with 0
	Reason   Reason
	ExitCode int
	Signal   syscall.Signal // that ended the main process, or 0
	Message  string         // how it ended, and which option to raise, as one line

	// Captured output. Past MaxOutput, the first and last halves are kept, with no marker.
	Stdout, Stderr           []byte
	StdoutTotal, StderrTotal int64 // all that the command wrote
	StdoutCut, StderrCut     int   // where the middle is missing; the length if nothing is
	Truncated                bool  // some output was dropped

	LimitsHit       Limits
	WallTime        time.Duration
	CPUTime         time.Duration
	PeakMemory      int64
	PeakMemoryExact bool // PeakMemory covers the whole sandbox, not just the largest process

	// RefusedCalls names, with Options.Explain, the system calls that the sandbox refused until the
	// main process ended.
	RefusedCalls []string

	// RefusedHosts has the first 8 different refusals in the sandbox while the command ran.
	RefusedHosts []Refusal
}

func goResult(r *C.sandbox_result) Result {
	return Result{
		SandboxID:       C.GoString(r.sandbox_id),
		OK:              r.ok != 0,
		Reason:          Reason(r.reason),
		ExitCode:        int(r.exit_code),
		Signal:          syscall.Signal(r.signal),
		Message:         C.GoString(r.message),
		Stdout:          goBytes(r.out.data, r.out.length),
		Stderr:          goBytes(r.err.data, r.err.length),
		StdoutTotal:     goAmount(r.out.total),
		StderrTotal:     goAmount(r.err.total),
		StdoutCut:       int(r.out.cut),
		StderrCut:       int(r.err.cut),
		Truncated:       r.truncated != 0,
		LimitsHit:       Limits(r.limits_hit),
		WallTime:        goDuration(r.wall_time),
		CPUTime:         goDuration(r.cpu_time),
		PeakMemory:      goAmount(r.peak_memory),
		PeakMemoryExact: r.peak_memory_exact != 0,
		RefusedCalls:    goTexts(r.refused_calls),
		RefusedHosts:    goRefusals(r.refused_hosts),
	}
}

// Summary returns the text to show a model: the output's head and tail, and how the command
// ended. It is valid UTF-8 with no control characters but newline and tab, and takes at most limit
// bytes. A limit of zero or less means 16384.
func (r Result) Summary(limit int) string {
	return r.summary(limit, "", "")
}

// summary takes what a cell adds, each of which may be empty.
func (r Result) summary(limit int, value, traceback string) string {
	if limit <= 0 {
		limit = usualSummaryLimit
	}
	// Even with every byte escaped it needs less than this, so a huge limit costs nothing.
	limit = min(limit, usualSummaryLimit+16*(len(r.Stdout)+len(r.Stderr)+len(r.Message)+len(value)+len(traceback)))

	var a arena
	defer a.free()
	result := C.sandbox_result{
		size:      C.sizeof_sandbox_result,
		reason:    C.uint32_t(r.Reason),
		exit_code: C.int32_t(r.ExitCode),
		out:       outputToC(&a, r.Stdout, r.StdoutTotal, r.StdoutCut),
		err:       outputToC(&a, r.Stderr, r.StderrTotal, r.StderrCut),
		message:   a.text("message", r.Message),
		text:      a.optionalText("text", value),
		raised:    &allocate[C.sandbox_raised](&a, 1)[0],
	}
	result.raised.traceback = a.text("traceback", traceback)
	text := make([]byte, limit+1)
	length := C.sandbox_summary(&result, (*C.char)(unsafe.Pointer(&text[0])), C.size_t(len(text)))
	return string(text[:length])
}

// outputToC keeps cut within the data: the caller may have changed either, and C trusts it.
func outputToC(a *arena, data []byte, total int64, cut int) C.sandbox_output {
	return C.sandbox_output{
		data:   a.text("output", string(data)), // with its length given, a NUL is harmless
		length: C.size_t(len(data)),
		total:  C.uint64_t(max(total, int64(len(data)))),
		cut:    C.size_t(min(max(cut, 0), len(data))),
	}
}

// An ExitError reports that a [Cmd] didn't exit with status 0. If its context ended it,
// [errors.Is] also matches context.Canceled or context.DeadlineExceeded.
type ExitError struct {
	_ growable

	Result
	Labels map[string]string // as in an Error
	cause  error
}

func (e *ExitError) Error() string { return e.Message + origin{e.SandboxID, e.Labels}.suffix() }

// ExitCode returns Result.ExitCode, as in os/exec.
func (e *ExitError) ExitCode() int { return e.Result.ExitCode }

// Unwrap returns the context's error, if that is what ended the command.
func (e *ExitError) Unwrap() error { return e.cause }
