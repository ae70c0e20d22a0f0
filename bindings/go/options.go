package agentbox

// #include <agentbox.h>
import "C"

import (
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"
)

// Options describe a sandbox. Zero in any field means its default, and [Unlimited] lifts a limit.
// Sizes are in bytes. [New] validates them.
type Options struct {
	_ growable

	Memory       int64         // 512 MiB: all processes and scratch files, with no swap
	CPUs         float64       // 1
	Pids         int64         // 256 processes and threads
	OpenFiles    int64         // 1024 for each process
	ScratchSize  int64         // half of Memory: the workspace, home and temporary folders together
	TmpSize      int64         // gives /tmp a size of its own, apart from ScratchSize
	Lifetime     time.Duration // unlimited; then everything in the sandbox is killed
	ExecTimeout  time.Duration // 30 s: for a command run to its end with no Timeout and no deadline
	SpawnTimeout time.Duration // unlimited: the same, for a command that is given to Cmd.Start
	CPUTime      time.Duration // unlimited: for each command that sets none
	MaxOutput    int64         // 8 MiB for each captured stream
	Cwd          string        // the workspace, or an image's own: where commands and cells start

	// Env changes the guest's environment: NAME=VALUE sets and NAME unsets. Nothing comes from
	// the host.
	Env    []string
	Mounts []Mount

	Isolation    Isolation
	Require      Layers // without which creation fails
	CgroupParent string // a cgroup v2 folder to work beneath; default: found by itself; see docs/limits.md

	// Python is an interpreter, or a virtual or conda environment's folder, to be the guest's
	// python3. What it needs is mounted read-only.
	Python string

	Explain bool // each Result names the system calls that were refused

	// The network. With no hosts there is none.
	AllowHosts       []Host
	MaxConnections   int64  // 10,000 attempts in the sandbox's life, refused ones included
	MaxTraffic       int64  // 4 GiB, both ways together
	UpstreamProxy    string // http://[USER:PASSWORD@]HOST[:PORT], or "env" for https_proxy
	UpstreamResolves bool   // that proxy is sent names, and must refuse private addresses
	TraceNetwork     bool   // BPF notes attempts that miss the proxy; takes root

	// The audit log. Give at most one of Audit, AuditFile and AuditLogger.
	Audit     string   // a file to append to
	AuditFile *os.File // the library's audit_fd; the sandbox keeps a copy, so it may be closed after New

	// AuditLogger gets each record in order, with the event as its message. Close waits until all
	// are handled, so the handler mustn't wait for Close.
	AuditLogger *slog.Logger

	Labels map[string]string // for every record and error; some 400 bytes in all

	// Tenant names a group that shares caps and budgets among this user's processes. A setting
	// stays with the tenant, so zero leaves it as it was: at first, unlimited.
	Tenant                  string
	TenantMemory            int64
	TenantCPUs              float64
	TenantPids              int64
	TenantSandboxes         int64         // alive at once
	TenantCPUWeight         int64         // 1 to 10,000; at first 100
	TenantMemoryReservation int64         // reclaimed last; at first none
	TenantCPUBudget         time.Duration // CPU time, until Store.ResetTenant
	TenantExecBudget        int64         // commands, likewise
	StateFolder             string        // for tenants and sessions; default: /tmp/agentbox-state-UID

	// Guidance for cells, and no boundary. The lists are of modules, and "@system" stands for os,
	// subprocess, socket, shutil, ctypes and importlib.
	AllowImports     []string // nil allows any module, and an empty list none
	BlockImports     []string
	RestrictBuiltins bool // no eval, exec, compile or __import__

	// Projects and volumes. A path in Hide or ReadOnly is the guest's, or else relative, for every
	// mounted folder. It has to exist unless it is written after a '-'.
	Hide     []string // shown as an empty file or folder
	ReadOnly []string // such as ".git"
	Volumes  []string // NAME[:GUEST][:ro|rw|cow]; writable, at /workspace
	Changes  string   // a folder that gets the cow mounts' changes at the end; not for a Pool

	// Image is the root, in place of the host's programs: a stored image's name, a registry's
	// reference, or the path of an OCI layout, an archive or a plain folder. A relative path starts
	// with a dot. It excludes Python.
	Image      string
	DataFolder string // for images, volumes and the guest kernel; default: $XDG_DATA_HOME/agentbox
	Pull       Pull

	WorkspaceLink string // a new path in the guest, such as /home/user, that leads to the workspace
}

// clone returns options that the caller's later changes don't reach.
func (o Options) clone() *Options {
	for _, list := range []*[]string{&o.Env, &o.AllowImports, &o.BlockImports, &o.Hide, &o.ReadOnly, &o.Volumes} {
		*list = slices.Clone(*list)
	}
	o.Mounts, o.AllowHosts, o.Labels = slices.Clone(o.Mounts), slices.Clone(o.AllowHosts), maps.Clone(o.Labels)
	return &o
}

func (o *Options) toC(a *arena, log *auditLog) *C.sandbox_options {
	return &C.sandbox_options{
		size:          C.sizeof_sandbox_options,
		memory:        a.amount("memory", o.Memory),
		cpus:          C.double(o.CPUs),
		pids:          a.amount("pids", o.Pids),
		open_files:    a.amount("open_files", o.OpenFiles),
		scratch_size:  a.amount("scratch_size", o.ScratchSize),
		tmp_size:      a.amount("tmp_size", o.TmpSize),
		lifetime:      seconds(o.Lifetime),
		exec_timeout:  seconds(o.ExecTimeout),
		spawn_timeout: seconds(o.SpawnTimeout),
		cpu_time:      seconds(o.CPUTime),
		max_output:    a.amount("max_output", o.MaxOutput),
		cwd:           a.optionalText("cwd", o.Cwd),
		env:           a.texts("env", o.Env),
		mounts:        mountsToC(a, o.Mounts),
		mount_count:   C.size_t(len(o.Mounts)),
		isolation:     C.uint64_t(o.Isolation),
		require:       C.uint64_t(o.Require),
		cgroup_parent: a.optionalText("cgroup_parent", o.CgroupParent),
		python:        a.optionalText("python", o.Python),
		explain:       flag(o.Explain),

		allow_hosts:       hostsToC(a, o.AllowHosts),
		allow_host_count:  C.size_t(len(o.AllowHosts)),
		max_connections:   a.amount("max_connections", o.MaxConnections),
		max_traffic:       a.amount("max_traffic", o.MaxTraffic),
		upstream_proxy:    a.optionalText("upstream_proxy", o.UpstreamProxy),
		upstream_resolves: flag(o.UpstreamResolves),
		trace_network:     flag(o.TraceNetwork),

		audit:    a.optionalText("audit", o.Audit),
		audit_fd: a.descriptor("audit_fd", log.destination),
		labels:   labelsToC(a, o.Labels),

		tenant:                    a.optionalText("tenant", o.Tenant),
		tenant_memory:             a.amount("tenant_memory", o.TenantMemory),
		tenant_cpus:               C.double(o.TenantCPUs),
		tenant_pids:               a.amount("tenant_pids", o.TenantPids),
		tenant_sandboxes:          a.amount("tenant_sandboxes", o.TenantSandboxes),
		tenant_cpu_weight:         a.amount("tenant_cpu_weight", o.TenantCPUWeight),
		tenant_memory_reservation: a.amount("tenant_memory_reservation", o.TenantMemoryReservation),
		tenant_cpu_budget:         seconds(o.TenantCPUBudget),
		tenant_exec_budget:        a.amount("tenant_exec_budget", o.TenantExecBudget),
		state_folder:              a.optionalText("state_folder", o.StateFolder),

		allow_imports:     a.optionalTexts("allow_imports", o.AllowImports),
		block_imports:     a.optionalTexts("block_imports", o.BlockImports),
		restrict_builtins: flag(o.RestrictBuiltins),

		hide:        a.optionalTexts("hide", o.Hide),
		read_only:   a.optionalTexts("read_only", o.ReadOnly),
		volumes:     a.optionalTexts("volumes", o.Volumes),
		changes:     a.optionalText("changes", o.Changes),
		image:       a.optionalText("image", o.Image),
		data_folder: a.optionalText("data_folder", o.DataFolder),
		pull:        C.uint64_t(o.Pull),

		workspace_link: a.optionalText("workspace_link", o.WorkspaceLink),
	}
}
