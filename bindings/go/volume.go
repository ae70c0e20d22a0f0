package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"time"
)

// A Volume is a folder that keeps its files from one sandbox to the next.
type Volume struct {
	_ growable

	Name   string
	Path   string    // of its files on the host; a guest wrote them
	Stored time.Time // when it was made
}

// CreateVolume makes a volume, unless it exists. A sandbox, too, makes one that is missing.
func (s Store) CreateVolume(name string) error {
	var a arena
	store, cName := s.toC(&a), a.text("volume", name)
	return a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_volume_create(store, cName, failure) })
}

// ListVolumes returns the tenant's volumes, or those of no tenant, by name.
func (s Store) ListVolumes() ([]Volume, error) {
	var a arena
	store := s.toC(&a)
	return readCatalog(&a, goVolume, func(catalog **C.sandbox_catalog, failure *C.sandbox_error) C.int {
		return C.sandbox_volume_list(store, catalog, failure)
	})
}

// RemoveVolume removes a volume and its files. The error matches fs.ErrNotExist if it is missing,
// and syscall.EBUSY if a sandbox has it.
//
// It holds a thread, and the end of ctx is noticed only before the removal begins.
func (s Store) RemoveVolume(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var a arena
	store, cName := s.toC(&a), a.text("volume", name)
	return a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_volume_remove(store, cName, failure) })
}

func goVolume(stored *C.sandbox_stored) Volume {
	return Volume{Name: C.GoString(stored.name), Path: C.GoString(stored.path), Stored: time.Unix(0, int64(stored.stored_ns))}
}
