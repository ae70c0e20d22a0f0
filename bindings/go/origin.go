package agentbox

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"syscall"
)

// An origin says which sandbox an [Error] or an [ExitError] concerns.
type origin struct {
	id     string
	labels map[string]string
}

// origin serves the errors that arise in Go, which the library has no chance to label.
func (o *Options) origin() origin {
	labels := map[string]string{}
	maps.Copy(labels, o.Labels)
	if o.Tenant != "" {
		labels["tenant"] = o.Tenant
	}
	return origin{labels: labels}
}

// mark returns err as an [*Error] with this origin, unless it has one already. Each error has a copy
// of the labels, so that a caller who changes one's doesn't change the next one's.
func (o origin) mark(err error) error {
	if err == nil || err == errAgain {
		return err
	}
	var failure *Error
	if errors.As(err, &failure) {
		if failure.SandboxID == "" {
			failure.SandboxID, failure.Labels = o.id, maps.Clone(o.labels)
		}
		return err
	}
	failure = &Error{Kind: err, Message: strings.TrimPrefix(err.Error(), errorPrefix), SandboxID: o.id, Labels: maps.Clone(o.labels)}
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
func (o origin) suffix() string {
	if len(o.labels) == 0 {
		return ""
	}
	var parts []string
	if o.id != "" {
		parts = append(parts, "sandbox "+o.id)
	}
	for _, name := range sortedNames(o.labels) {
		parts = append(parts, fmt.Sprintf("%s=%q", name, o.labels[name]))
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
