package agentbox

// #include <agentbox.h>
import "C"

import "path/filepath"

// A Selection says what [Changes.Diff] and [Changes.Apply] take.
type Selection struct {
	_ growable

	// Paths are files or folders, relative to the root or absolute. One with no change is refused.
	// Nil takes every change and an empty list none, so a filter must start from []string{}.
	Paths []string

	AllowRisky bool // also what would run later on the host, or link out of the folder
	Force      bool // also where the host's file has changed meanwhile
}

func (s *Selection) toC(a *arena) *C.sandbox_selection {
	if s == nil {
		return nil
	}
	return &C.sandbox_selection{
		size:        C.sizeof_sandbox_selection,
		paths:       a.optionalTexts("paths", s.Paths),
		allow_risky: flag(s.AllowRisky),
		force:       flag(s.Force),
	}
}

// conflicts leaves out those that weren't chosen, or a retry with force would overwrite them.
func (s *Selection) conflicts(root string, list []Change) (paths []string) {
	given := []string{root}
	if s != nil && s.Paths != nil {
		given = s.Paths
	}
	chosen := map[string]bool{}
	for _, path := range given {
		if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		chosen[filepath.Clean(path)] = true
	}
	for _, change := range list {
		if change.State != StateConflict {
			continue
		}
		path := filepath.Join(root, change.Path)
		for !chosen[path] && len(path) > len(root) {
			path = filepath.Dir(path)
		}
		if chosen[path] {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

// A ConflictError says that some changes weren't applied, since the host's own files have changed
// meanwhile. The rest were.
type ConflictError struct {
	_ growable

	Paths []string // of the chosen changes that were left, relative to the root
	Err   error    // an *Error that matches ErrFile and syscall.ESTALE
}

func (e *ConflictError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *ConflictError) Unwrap() error { return e.Err }
