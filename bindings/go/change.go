package agentbox

// #include <agentbox.h>
import "C"

import (
	"io/fs"
	"unsafe"
)

// A Change is what a guest did to one file, folder or link.
type Change struct {
	_ growable

	Path  string // relative to [Changes.Root]; the guest chose its bytes
	Kind  ChangeKind
	State ChangeState

	// Hazard is empty, or says why the change is held back. Selection.AllowRisky lifts "runs_later",
	// "leads_out" and "history", and nothing lifts "special", "oversized" or "reserved".
	Hazard string

	Mode    fs.FileMode // 0 if it is deleted
	OldMode fs.FileMode // 0 if it is added
	Size    int64
}

// IsDir reports whether it is a folder, or was one before it was deleted.
func (c Change) IsDir() bool {
	return c.Mode.IsDir() || c.Kind == ChangeDeleted && c.OldMode.IsDir()
}

// A ChangeKind says what happened to a file.
type ChangeKind uint32

// The kinds of change.
const (
	ChangeAdded    ChangeKind = C.SANDBOX_CHANGE_ADDED
	ChangeModified ChangeKind = C.SANDBOX_CHANGE_MODIFIED // its content, a link's target, or its type
	ChangeDeleted  ChangeKind = C.SANDBOX_CHANGE_DELETED
	ChangeMode     ChangeKind = C.SANDBOX_CHANGE_MODE // its permissions alone
)

// A ChangeState says how a change stands with the host's own file.
type ChangeState uint32

// The states of a change.
const (
	StatePending  ChangeState = C.SANDBOX_STATE_PENDING
	StateApplied  ChangeState = C.SANDBOX_STATE_APPLIED  // the host has it
	StateConflict ChangeState = C.SANDBOX_STATE_CONFLICT // the host's file has changed since the sandbox was made
	StateHeld     ChangeState = C.SANDBOX_STATE_HELD     // see Hazard
)

func goChanges(changes *C.sandbox_changes) []Change {
	list := make([]Change, changes.count)
	for i, change := range unsafe.Slice(changes.list, changes.count) {
		list[i] = Change{
			Path:    C.GoString(change.path),
			Kind:    ChangeKind(change.kind),
			State:   ChangeState(change.state),
			Hazard:  C.GoString(change.hazard),
			Mode:    modeIfAny(change.mode),
			OldMode: modeIfAny(change.old_mode),
			Size:    goAmount(change.size),
		}
	}
	return list
}

func modeIfAny(bits C.uint32_t) fs.FileMode {
	if bits == 0 {
		return 0
	}
	return fileMode(uint32(bits))
}
