package agentbox

// #include <agentbox.h>
import "C"

// Set sets the option with the library's name, such as "max_output", from text as people type it:
// "512m", "30s", "0.5", "unlimited", "yes", or for "require" a list such as
// "landlock,cgroup_memory", which it adds. It covers every field but the lists, Labels, AuditFile
// and AuditLogger.
func (o *Options) Set(name, value string) error {
	var a arena
	defer a.free()
	cName, cValue := a.text("an option's name", name), a.text(name, value)
	if a.err != nil {
		return a.err
	}
	// "no" is a zero, so a switch can't be told from unset and starts as it is.
	parsed := C.sandbox_options{
		size:              C.sizeof_sandbox_options,
		explain:           flag(o.Explain),
		upstream_resolves: flag(o.UpstreamResolves),
		trace_network:     flag(o.TraceNetwork),
		restrict_builtins: flag(o.RestrictBuiltins),
	}
	var failure C.sandbox_error
	if err := check(C.sandbox_options_set(&parsed, cName, cValue, &failure), &failure); err != nil {
		return err
	}
	if parsed.audit_fd != 0 {
		// An *os.File made here would close the caller's descriptor when it is collected.
		return refuse("audit_fd", "audit_fd can't be set from text; set AuditFile")
	}
	o.merge(&parsed)
	return nil
}

func (o *Options) merge(parsed *C.sandbox_options) {
	override(&o.Memory, goAmount(parsed.memory))
	override(&o.CPUs, float64(parsed.cpus))
	override(&o.Pids, goAmount(parsed.pids))
	override(&o.OpenFiles, goAmount(parsed.open_files))
	override(&o.ScratchSize, goAmount(parsed.scratch_size))
	override(&o.TmpSize, goAmount(parsed.tmp_size))
	override(&o.Lifetime, goDuration(parsed.lifetime))
	override(&o.ExecTimeout, goDuration(parsed.exec_timeout))
	override(&o.SpawnTimeout, goDuration(parsed.spawn_timeout))
	override(&o.CPUTime, goDuration(parsed.cpu_time))
	override(&o.MaxOutput, goAmount(parsed.max_output))
	overrideText(&o.Cwd, parsed.cwd)
	override(&o.Isolation, Isolation(parsed.isolation))
	o.Require |= Layers(parsed.require)
	overrideText(&o.CgroupParent, parsed.cgroup_parent)
	overrideText(&o.Python, parsed.python)
	o.Explain = parsed.explain != 0

	override(&o.MaxConnections, goAmount(parsed.max_connections))
	override(&o.MaxTraffic, goAmount(parsed.max_traffic))
	overrideText(&o.UpstreamProxy, parsed.upstream_proxy)
	o.UpstreamResolves = parsed.upstream_resolves != 0
	o.TraceNetwork = parsed.trace_network != 0
	overrideText(&o.Audit, parsed.audit)

	overrideText(&o.Tenant, parsed.tenant)
	override(&o.TenantMemory, goAmount(parsed.tenant_memory))
	override(&o.TenantCPUs, float64(parsed.tenant_cpus))
	override(&o.TenantPids, goAmount(parsed.tenant_pids))
	override(&o.TenantSandboxes, goAmount(parsed.tenant_sandboxes))
	override(&o.TenantCPUWeight, goAmount(parsed.tenant_cpu_weight))
	override(&o.TenantMemoryReservation, goAmount(parsed.tenant_memory_reservation))
	override(&o.TenantCPUBudget, goDuration(parsed.tenant_cpu_budget))
	override(&o.TenantExecBudget, goAmount(parsed.tenant_exec_budget))
	overrideText(&o.StateFolder, parsed.state_folder)

	o.RestrictBuiltins = parsed.restrict_builtins != 0

	overrideText(&o.Changes, parsed.changes)
	overrideText(&o.Image, parsed.image)
	overrideText(&o.DataFolder, parsed.data_folder)
	override(&o.Pull, Pull(parsed.pull))
	overrideText(&o.WorkspaceLink, parsed.workspace_link)
}

// override relies on the library refusing a zero in text: only the field that was set isn't zero.
func override[T comparable](field *T, value T) {
	var unset T
	if value != unset {
		*field = value
	}
}

func overrideText(field *string, value *C.char) {
	if value != nil {
		*field = C.GoString(value)
	}
}
