package agentbox

// #include <agentbox.h>
import "C"

import (
	"time"
	"unsafe"
)

// A Volume is a folder that keeps its files from one sandbox to the next.
type Volume struct {
	Name   string
	Path   string    // of its files on the host; a guest wrote them
	Stored time.Time // when it was made
}

// CreateVolume makes a volume, unless it exists. A sandbox, too, makes one that is missing. tenant
// and dataFolder are as in [Options], and may be empty.
func CreateVolume(name, tenant, dataFolder string) error {
	var a arena
	cName, owner, folder := a.text("volume", name), a.optionalText("tenant", tenant), a.optionalText("data_folder", dataFolder)
	return a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_volume_create(cName, owner, folder, failure) })
}

// ListVolumes returns a tenant's volumes, or those of no tenant, by name.
func ListVolumes(tenant, dataFolder string) ([]Volume, error) {
	var a arena
	owner, folder := a.optionalText("tenant", tenant), a.optionalText("data_folder", dataFolder)
	return readCatalog(&a, goVolume, func(catalog **C.sandbox_catalog, failure *C.sandbox_error) C.int {
		return C.sandbox_volume_list(owner, folder, catalog, failure)
	})
}

// RemoveVolume removes a volume and its files. The error matches fs.ErrNotExist if it is missing,
// and syscall.EBUSY if a sandbox has it.
func RemoveVolume(name, tenant, dataFolder string) error {
	var a arena
	cName, owner, folder := a.text("volume", name), a.optionalText("tenant", tenant), a.optionalText("data_folder", dataFolder)
	return a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_volume_remove(cName, owner, folder, failure) })
}

func goVolume(stored *C.sandbox_stored) Volume {
	return Volume{Name: C.GoString(stored.name), Path: C.GoString(stored.path), Stored: time.Unix(0, int64(stored.stored_ns))}
}

// readCatalog makes the arena's call, and converts the catalog that it gives.
func readCatalog[T any](a *arena, convert func(*C.sandbox_stored) T, call func(**C.sandbox_catalog, *C.sandbox_error) C.int) (list []T, err error) {
	var catalog *C.sandbox_catalog
	if err := a.call(func(failure *C.sandbox_error) C.int { return call(&catalog, failure) }); err != nil {
		return nil, err
	}
	defer C.sandbox_catalog_free(catalog)
	for _, stored := range unsafe.Slice(catalog.list, catalog.count) {
		list = append(list, convert(stored))
	}
	return list, nil
}
