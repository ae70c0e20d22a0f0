package agentbox

// #include <agentbox.h>
import "C"

import "time"

// TenantUsage is what a tenant has consumed, in all of this user's processes.
type TenantUsage struct {
	_ growable

	Sandboxes int64         // alive now
	Execs     int64         // since the last reset
	CPUTime   time.Duration // likewise
}

// TenantUsage returns what the store's tenant has used. For one that has never had a sandbox, the
// error matches fs.ErrNotExist.
func (s Store) TenantUsage() (TenantUsage, error) {
	var a arena
	store, usage := s.toC(&a), C.sandbox_tenant_usage{size: C.sizeof_sandbox_tenant_usage}
	err := a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_tenant_get_usage(store, &usage, failure) })
	return goTenantUsage(&usage), err
}

// ResetTenant makes the tenant's budgets whole again. It returns the usage that it wiped out, so
// that nothing is spent unseen between two periods. Errors are as from [Store.TenantUsage].
func (s Store) ResetTenant() (TenantUsage, error) {
	var a arena
	store, usage := s.toC(&a), C.sandbox_tenant_usage{size: C.sizeof_sandbox_tenant_usage}
	err := a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_tenant_reset(store, &usage, failure) })
	return goTenantUsage(&usage), err
}

func goTenantUsage(usage *C.sandbox_tenant_usage) TenantUsage {
	return TenantUsage{Sandboxes: goAmount(usage.sandboxes), Execs: goAmount(usage.execs), CPUTime: goDuration(usage.cpu_time)}
}
