package agentbox

// #include <agentbox.h>
import "C"

import (
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
)

// The kinds of [Error], for [errors.Is]. A later library may have more.
var (
	ErrPolicy      error = status(C.SANDBOX_ERR_POLICY)      // a bad option or argument
	ErrUnavailable error = status(C.SANDBOX_ERR_UNAVAILABLE) // this machine lacks a facility, or withholds it
	ErrCapacity    error = status(C.SANDBOX_ERR_CAPACITY)    // the host or the tenant is short; not the guest's fault
	ErrBudget      error = status(C.SANDBOX_ERR_BUDGET)      // the sandbox's lifetime or a tenant's budget is spent
	ErrLost        error = status(C.SANDBOX_ERR_LOST)        // the sandbox is gone; make a new one
	ErrFile        error = status(C.SANDBOX_ERR_FILE)        // a file, port or stream said no
)

type status int32

// Error returns the library's name, which is the `kind` of an audit record.
func (s status) Error() string { return C.GoString(C.sandbox_status_name(C.int(s))) }

// ErrClosed comes from a call that began after [Sandbox.Close], [Pool.Close] or [Changes.Close], or
// that Close cut short.
var ErrClosed = errors.New("agentbox: the sandbox is closed")

// errAgain is the library's "not yet". It never leaves the package.
var errAgain = errors.New("agentbox: not ready")

const errorPrefix = "agentbox: "

// An Error is a failure of the sandbox, or its refusal of a request. [errors.Is] matches both its
// Kind and its Errno, and so also fs.ErrNotExist, fs.ErrExist and fs.ErrPermission.
type Error struct {
	_ growable

	Kind    error         // ErrPolicy, ErrLost and so on, or a standard error such as context.Canceled
	Errno   syscall.Errno // behind it, or 0
	Step    string        // the option or step that failed, such as "memory" or "mount"
	Message string        // one line that says what to do

	SandboxID string            // empty if the error came before there was one
	Labels    map[string]string // Options.Labels, and "tenant" if there is one
}

func (e *Error) Error() string { return errorPrefix + e.Message + e.suffix() }

func (e *Error) suffix() string { return origin{e.SandboxID, e.Labels}.suffix() }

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
func check(returned C.int, failure *C.sandbox_error) error {
	if returned >= C.SANDBOX_OK {
		return nil
	}
	if returned == C.SANDBOX_ERR_AGAIN {
		return errAgain
	}
	var labels map[string]string
	_ = json.Unmarshal([]byte(C.GoString(&failure.labels[0])), &labels) // fails if it is empty
	return &Error{
		Kind:      status(failure.kind),
		Errno:     syscall.Errno(failure.errnum),
		Step:      C.GoString(&failure.step[0]),
		Message:   C.GoString(&failure.message[0]),
		SandboxID: C.GoString(&failure.sandbox_id[0]),
		Labels:    labels,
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
