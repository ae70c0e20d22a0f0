package agentbox

// #include <agentbox.h>
import "C"

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"syscall"
)

// An Origin says which sandbox an [Error] or an [ExitError] concerns.
type Origin struct {
	SandboxID string            // empty if the error came before there was one
	Labels    map[string]string // Options.Labels, and "tenant" if there is one
}

func goOrigin(failure *C.sandbox_error) Origin {
	origin := Origin{SandboxID: C.GoString(&failure.sandbox_id[0])}
	_ = json.Unmarshal([]byte(C.GoString(&failure.labels[0])), &origin.Labels) // fails if it is empty
	return origin
}

// origin serves the errors that arise in Go, which the library has no chance to label.
func (o *Options) origin() Origin {
	labels := map[string]string{}
	maps.Copy(labels, o.Labels)
	if o.Tenant != "" {
		labels["tenant"] = o.Tenant
	}
	return Origin{Labels: labels}
}

// clone keeps a caller who changes one error's labels from changing the next one's.
func (o Origin) clone() Origin {
	o.Labels = maps.Clone(o.Labels)
	return o
}

// mark returns err as an [*Error] with this origin, unless it has one already.
func (o Origin) mark(err error) error {
	if err == nil || err == errAgain {
		return err
	}
	var failure *Error
	if errors.As(err, &failure) {
		if failure.SandboxID == "" {
			failure.Origin = o.clone()
		}
		return err
	}
	failure = &Error{Kind: err, Message: strings.TrimPrefix(err.Error(), errorPrefix), Origin: o.clone()}
	if errno, ok := err.(syscall.Errno); ok {
		failure.Kind, failure.Errno = ErrFile, errno
	}
	return failure
}

// mark allows a nil sandbox, which is that of a Cmd that didn't come from Command.
func (s *Sandbox) mark(err error) error {
	if s == nil {
		return err
	}
	return s.origin.mark(err)
}

// suffix quotes the values, which may come from an end user and go to a log of lines.
func (o Origin) suffix() string {
	if len(o.Labels) == 0 {
		return ""
	}
	var parts []string
	if o.SandboxID != "" {
		parts = append(parts, "sandbox "+o.SandboxID)
	}
	for _, name := range sortedNames(o.Labels) {
		parts = append(parts, fmt.Sprintf("%s=%q", name, o.Labels[name]))
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
