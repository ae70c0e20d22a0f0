package agentbox

// #include <agentbox.h>
import "C"

import "time"

// TenantUsage is what a tenant has consumed, in all of this user's processes.
type TenantUsage struct {
	Sandboxes int64         // alive now
	Execs     int64         // since the last reset
	CPUTime   time.Duration // likewise
}

// ReadTenantUsage returns what a tenant has used. An empty stateFolder means the default. For a
// tenant that has never had a sandbox, the error matches fs.ErrNotExist.
func ReadTenantUsage(tenant, stateFolder string) (TenantUsage, error) {
	usage := C.sandbox_tenant_usage{size: C.sizeof_sandbox_tenant_usage}
	err := callOnTenant(tenant, stateFolder, func(name, folder *C.char, failure *C.sandbox_error) C.int {
		return C.sandbox_tenant_get_usage(name, folder, &usage, failure)
	})
	return TenantUsage{
		Sandboxes: goAmount(usage.sandboxes),
		Execs:     goAmount(usage.execs),
		CPUTime:   goDuration(usage.cpu_time),
	}, err
}

// ResetTenant makes a tenant's budgets whole again. Its arguments and errors are those of
// [ReadTenantUsage].
func ResetTenant(tenant, stateFolder string) error {
	return callOnTenant(tenant, stateFolder, func(name, folder *C.char, failure *C.sandbox_error) C.int {
		return C.sandbox_tenant_reset(name, folder, failure)
	})
}

func callOnTenant(tenant, stateFolder string, call func(name, folder *C.char, failure *C.sandbox_error) C.int) error {
	var a arena
	name, folder := a.text("tenant", tenant), a.optionalText("state_folder", stateFolder)
	return a.call(func(failure *C.sandbox_error) C.int { return call(name, folder, failure) })
}
