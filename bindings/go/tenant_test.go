package agentbox_test

import (
	"io/fs"
	"os"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

// asTenant gives each test a folder and a name of its own, since a tenant outlives its sandboxes.
func asTenant(t *testing.T, options agentbox.Options) *agentbox.Options {
	options.Tenant, options.StateFolder = t.Name(), t.TempDir()
	must(t, os.Chmod(options.StateFolder, 0o700))
	return &options
}

func needCgroups(t *testing.T) {
	t.Helper()
	if !newBox(t, nil).Info().Layers.Has(agentbox.LayerCgroupMemory | agentbox.LayerCgroupCPU | agentbox.LayerCgroupPids) {
		t.Skip("needs a writable cgroup with memory, cpu and pids")
	}
}

func TestATenantsUsageIsReadAndReset(t *testing.T) {
	options := asTenant(t, agentbox.Options{TenantExecBudget: 2, TenantSandboxes: 2})
	store := agentbox.Store{Tenant: options.Tenant, StateFolder: options.StateFolder}
	is(t, errorOf(store.TenantUsage()), agentbox.ErrFile, fs.ErrNotExist)
	is(t, errorOf(store.ResetTenant()), fs.ErrNotExist)
	for _, bad := range []string{"no spaces", ""} {
		is(t, errorOf(agentbox.Store{Tenant: bad, StateFolder: store.StateFolder}.ResetTenant()), agentbox.ErrPolicy)
	}

	first, second := newBox(t, options), newBox(t, options)
	is(t, errorOf(agentbox.New(background, options)), agentbox.ErrCapacity)
	shell(t, first, "seq 1000000 > /dev/null")
	shell(t, second, "true")
	is(t, errorOf(first.Exec(background, "true")), agentbox.ErrBudget)
	must(t, first.Close())

	usage, err := store.TenantUsage()
	must(t, err)
	equal(t, usage.CPUTime > 0, true)
	same(t, usage, agentbox.TenantUsage{Sandboxes: 1, Execs: 2, CPUTime: usage.CPUTime})

	wiped, err := store.ResetTenant()
	must(t, err)
	equal(t, wiped.Execs, 2)
	equal(t, wiped.CPUTime >= usage.CPUTime, true)
	shell(t, second, "true")
	usage, err = store.TenantUsage()
	must(t, err)
	equal(t, usage.Execs, 1)
}

func TestATenantsLimitsAreNamed(t *testing.T) {
	for _, test := range []struct {
		name, script string
		limit        agentbox.Limits
		options      agentbox.Options
	}{
		{"tenant_cpu_budget", "while :; do :; done", agentbox.LimitTenantCPUBudget,
			agentbox.Options{TenantCPUBudget: 300 * time.Millisecond}},
		{"tenant_memory", "python3 -c 'b\"x\" * (200 << 20)'", agentbox.LimitTenantMemory,
			agentbox.Options{TenantMemory: 64 << 20}},
		{"tenant_pids", "for i in $(seq 30); do sleep 20 & done", agentbox.LimitTenantPids,
			agentbox.Options{TenantPids: 12}},
	} {
		options := asTenant(t, test.options)
		t.Run(test.name, func(t *testing.T) {
			if options.TenantCPUBudget == 0 {
				needCgroups(t)
			}
			box := newBox(t, options)
			shell(t, box, "true")
			result, err := box.Shell(background, test.script)
			must(t, err)
			equal(t, result.LimitsHit, test.limit)
			equal(t, test.limit.String(), test.name)
		})
	}
}

func TestEachTenantOptionReachesTheLibrary(t *testing.T) {
	needCgroups(t)
	log := newRecorder()
	must(t, newBox(t, asTenant(t, agentbox.Options{
		AuditLogger: log.logger, TenantMemory: 1 << 30, TenantCPUs: 1.5, TenantPids: 300, TenantSandboxes: 3,
		TenantCPUWeight: 200, TenantMemoryReservation: 8 << 20, TenantCPUBudget: time.Minute, TenantExecBudget: 7,
	})).Close())
	for name, want := range map[string]any{
		"tenant": t.Name(), "tenant_memory": int64(1 << 30), "tenant_cpus": 1.5, "tenant_pids": int64(300),
		"tenant_sandboxes": int64(3), "tenant_cpu_weight": int64(200), "tenant_memory_reservation": int64(8 << 20),
		"tenant_cpu_budget": 60.0, "tenant_exec_budget": int64(7),
	} {
		same(t, log.field(t, "create", "policy", name), want)
	}
}
