package agentbox

// #include <agentbox.h>
import "C"

import (
	"errors"
	"fmt"
	"syscall"
)

// The kinds of [Error], for [errors.Is].
var (
	ErrPolicy      = errors.New("agentbox: a bad option or argument")
	ErrUnavailable = errors.New("agentbox: this machine lacks a facility, or withholds it")
	ErrCapacity    = errors.New("agentbox: the host or the tenant is short of something")
	ErrBudget      = errors.New("agentbox: an allowance is spent")
	ErrLost        = errors.New("agentbox: the sandbox is gone")
	ErrFile        = errors.New("agentbox: a file, port or stream said no")
)

// ErrClosed comes from a call that began after [Sandbox.Close], [Pool.Close] or [Changes.Close], or
// that Close cut short.
var ErrClosed = errors.New("agentbox: the sandbox is closed")

// errAgain is the library's "not yet". It never leaves the package.
var errAgain = errors.New("agentbox: not ready")

var kinds = map[C.int32_t]error{
	C.SANDBOX_ERR_POLICY:      ErrPolicy,
	C.SANDBOX_ERR_UNAVAILABLE: ErrUnavailable,
	C.SANDBOX_ERR_CAPACITY:    ErrCapacity,
	C.SANDBOX_ERR_BUDGET:      ErrBudget,
	C.SANDBOX_ERR_LOST:        ErrLost,
	C.SANDBOX_ERR_FILE:        ErrFile,
}

const errorPrefix = "agentbox: "

// An Error is a failure of the sandbox, or its refusal of a request. [errors.Is] matches both its
// Kind and its Errno, and so also fs.ErrNotExist, fs.ErrExist and fs.ErrPermission.
type Error struct {
	Kind    error         // ErrPolicy, ErrLost and so on, or a standard error such as context.Canceled
	Errno   syscall.Errno // behind it, or 0
	Step    string        // the option or step that failed, such as "memory" or "mount"
	Message string        // one line that says what to do
	Origin
}

func (e *Error) Error() string { return errorPrefix + e.Message + e.suffix() }

// Unwrap returns the kind and the errno.
func (e *Error) Unwrap() []error {
	var causes []error
	if e.Kind != nil {
		causes = append(causes, e.Kind)
	}
	if e.Errno != 0 {
		causes = append(causes, e.Errno)
	}
	return causes
}

// check turns what a call of the library returned and filled in into an error.
func check(status C.int, failure *C.sandbox_error) error {
	if status >= C.SANDBOX_OK {
		return nil
	}
	if status == C.SANDBOX_ERR_AGAIN {
		return errAgain
	}
	return &Error{
		Kind:    kinds[failure.kind],
		Errno:   syscall.Errno(failure.errnum),
		Step:    C.GoString(&failure.step[0]),
		Message: C.GoString(&failure.message[0]),
		Origin:  goOrigin(failure),
	}
}

// refuse reports a mistake that the library can't see, because C has no way to express it.
func refuse(step, format string, args ...any) error {
	return &Error{Kind: ErrPolicy, Step: step, Message: fmt.Sprintf(format, args...)}
}

// shortage reports that the host couldn't give this package a descriptor.
func shortage(step string, err error) error {
	failure := &Error{Kind: ErrCapacity, Step: step, Message: step + ": " + err.Error()}
	errors.As(err, &failure.Errno)
	return failure
}
