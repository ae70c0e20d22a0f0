package agentbox

// #include <agentbox.h>
import "C"

import "unsafe"

// A Store says where tenants, volumes and images are kept, and whose they are. Each field is as in
// [Options], so the zero Store is the default one.
type Store struct {
	_ growable

	DataFolder  string
	StateFolder string
	Tenant      string // has volumes of its own; images are the same for all
}

func (s Store) toC(a *arena) *C.sandbox_store {
	return &C.sandbox_store{
		size:         C.sizeof_sandbox_store,
		data_folder:  a.optionalText("data_folder", s.DataFolder),
		state_folder: a.optionalText("state_folder", s.StateFolder),
		tenant:       a.optionalText("tenant", s.Tenant),
	}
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
