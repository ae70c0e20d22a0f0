package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
)

// Changes are what a guest did in its [MountCopyOnWrite] mounts. They are a copy, which outlives the
// sandbox. The methods are safe for concurrent use, and take turns.
//
// Taking, opening, comparing and applying changes are each one blocking call of the library, which
// holds a thread. The end of a context is noticed only before that begins.
type Changes struct {
	_ growable

	turn   gate // guards handle, which the library lets only one call use at a time
	handle *C.sandbox_changes
	list   atomic.Pointer[[]Change]
	root   string
	origin origin
}

func newChanges(handle *C.sandbox_changes, from origin) *Changes {
	c := &Changes{turn: make(gate, 1), handle: handle, root: C.GoString(handle.root), origin: from}
	c.refresh()
	runtime.SetFinalizer(c, (*Changes).Close)
	return c
}

// Changes takes a copy of what the guest has changed so far. The caller closes it.
func (s *Sandbox) Changes(ctx context.Context) (*Changes, error) {
	var handle *C.sandbox_changes
	// Not through the sandbox's own gate, where commands would have to wait for it.
	err := s.capture.pass(ctx, func() error {
		return s.use(func(box *C.sandbox, failure *C.sandbox_error) C.int {
			return C.sandbox_get_changes(box, &handle, failure)
		})
	})
	if err != nil {
		return nil, s.mark(err)
	}
	return newChanges(handle, s.origin), nil
}

// OpenChanges reads what a sandbox left in the folder that [Options] named as Changes. If there is
// nothing, the error matches fs.ErrNotExist.
func OpenChanges(ctx context.Context, folder string) (*Changes, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var a arena
	var handle *C.sandbox_changes
	path := a.text("changes", folder)
	err := a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_changes_open(path, &handle, failure) })
	if err != nil {
		return nil, err
	}
	return newChanges(handle, origin{}), nil
}

// DiscardChanges removes the changes from such a folder, and the folder if it has nothing else. If
// there are none, the error matches fs.ErrNotExist.
//
// It holds a thread, and the end of ctx is noticed only before the removal begins.
func DiscardChanges(ctx context.Context, folder string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var a arena
	path := a.text("changes", folder)
	return a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_changes_discard(path, failure) })
}

// Root returns the host's folder where the paths start; for several mounts, the one above them all.
func (c *Changes) Root() string { return c.root }

// List returns the changes by path, each folder before what is in it. The states are those that the
// latest Diff or Apply found. It works after Close too.
func (c *Changes) List() []Change { return slices.Clone(*c.list.Load()) }

func (c *Changes) refresh() {
	list := goChanges(c.handle)
	c.list.Store(&list)
}

// Close waits for a call in flight, and releases the descriptors. It changes no file, and can be
// repeated. Changes that become unreachable are closed by the garbage collector, eventually.
func (c *Changes) Close() error {
	return c.turn.pass(context.Background(), func() error {
		runtime.SetFinalizer(c, nil)
		C.sandbox_changes_free(c.handle)
		c.handle = nil
		return nil
	})
}

// use makes a call into the library when its turn comes, and returns the states that it left.
func (c *Changes) use(ctx context.Context, s *Selection, call func(*C.sandbox_selection, *C.sandbox_error) C.int) (list []Change, err error) {
	err = c.turn.pass(ctx, func() error {
		if c.handle == nil {
			return &Error{Kind: ErrClosed, Step: "changes", Message: "the changes are closed"}
		}
		var a arena
		chosen := s.toC(&a)
		err := a.call(func(failure *C.sandbox_error) C.int { return call(chosen, failure) })
		c.refresh()
		list = *c.list.Load()
		return err
	})
	return list, c.origin.mark(err)
}

// Diff returns what Apply would write, as a patch that `git apply` takes in the root. It lacks what
// git can't carry: empty folders, .git, and any mode but the owner's x. selection may be nil.
func (c *Changes) Diff(ctx context.Context, selection *Selection) ([]byte, error) {
	var patch *C.sandbox_reply
	_, err := c.use(ctx, selection, func(chosen *C.sandbox_selection, failure *C.sandbox_error) C.int {
		return C.sandbox_changes_diff(c.handle, chosen, &patch, failure)
	})
	if err != nil {
		return nil, err
	}
	defer C.sandbox_reply_free(patch)
	return goBytes(patch.data, patch.length), nil
}

// Apply writes the changes to the host. Each file appears whole or not at all, and after any
// failure the call can be repeated. What is held back is left, and is no error. A conflict is left
// too, and once the rest is done the error is a [*ConflictError]. selection may be nil.
func (c *Changes) Apply(ctx context.Context, selection *Selection) error {
	list, err := c.use(ctx, selection, func(chosen *C.sandbox_selection, failure *C.sandbox_error) C.int {
		return C.sandbox_changes_apply(c.handle, chosen, failure)
	})
	if errors.Is(err, syscall.ESTALE) {
		return &ConflictError{Paths: selection.conflicts(c.root, list), Err: err}
	}
	return err
}
