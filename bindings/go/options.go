package agentbox

// #include <agentbox.h>
import "C"

import "time"

// Options describe a sandbox. Zero in any field means its default, and [Unlimited] lifts a limit.
// Sizes are in bytes. [New] validates them.
type Options struct {
	Memory      int64         // 512 MiB: all processes and scratch files, with no swap
	CPUs        float64       // 1
	Pids        int64         // 256 processes and threads
	OpenFiles   int64         // 1024 for each process
	ScratchSize int64         // half of Memory: the workspace, home and temporary folders together
	TmpSize     int64         // gives /tmp a size of its own, apart from ScratchSize
	Lifetime    time.Duration // unlimited; then everything in the sandbox is killed
	ExecTimeout time.Duration // 30 s: for a command run to its end with no Timeout and no deadline
	CPUTime     time.Duration // unlimited: for each command that sets none
	MaxOutput   int64         // 8 MiB for each captured stream

	// Env changes the guest's environment: NAME=VALUE sets and NAME unsets. Nothing comes from
	// the host.
	Env    []string
	Mounts []Mount

	Isolation    Isolation
	Require      Layers // without which creation fails
	CgroupParent string // a cgroup v2 folder to work beneath; default: the caller's own

	// Python is an interpreter, or a virtual or conda environment's folder, to be the guest's
	// python3. What it needs is mounted read-only.
	Python string

	Explain bool // each Result names the system calls that were refused

	// Defaults for commands, as a policy file can give them.
	Cwd          string        // the workspace: the Cwd of each new Cmd
	StartTimeout time.Duration // unlimited: as ExecTimeout, for a command that is given to Start
}

// A Mount shows the guest a host folder or file. Give Host, or else the shorthand in Spec.
type Mount struct {
	Host  string // relative to the caller's working folder
	Guest string // absolute; default: the host's absolute path
	Mode  MountMode
	Spec  string // HOST[:GUEST][:ro|rw]
}

// A MountMode says what the guest may do with a [Mount].
type MountMode uint64

// The modes of a mount.
const (
	ReadOnly  MountMode = C.SANDBOX_MOUNT_RO
	ReadWrite MountMode = C.SANDBOX_MOUNT_RW
)

// Isolation is the means of keeping a guest in.
type Isolation uint64

// The levels of isolation. Code that takes its paths from [Info] and [Sandbox.GuestPath], or uses
// relative ones, works at each.
const (
	IsolationNamespaces Isolation = C.SANDBOX_ISOLATION_NAMESPACES // the default
	IsolationLandlock   Isolation = C.SANDBOX_ISOLATION_LANDLOCK   // for places with no user namespaces
	IsolationAuto       Isolation = C.SANDBOX_ISOLATION_AUTO       // the stronger of those two that starts
)

// String returns the library's name, such as "landlock".
func (i Isolation) String() string {
	return nameOr(C.sandbox_isolation_name(C.uint64_t(i)), uint64(i))
}

// Set sets the option with the library's name, such as "max_output", from text as people type it:
// "512m", "30s", "0.5", "unlimited", "yes", or for "require" a list such as
// "landlock,cgroup_memory", which it adds. It covers every field but Env, Mounts, Cwd and
// StartTimeout.
func (o *Options) Set(name, value string) error {
	var a arena
	defer a.free()
	cName, cValue := a.text("an option's name", name), a.text(name, value)
	if a.err != nil {
		return a.err
	}
	// "no" is a zero, so Explain can't be told from unset and starts as it is.
	parsed := C.sandbox_options{size: C.sizeof_sandbox_options, explain: flag(o.Explain)}
	var failure C.sandbox_error
	if err := check(C.sandbox_options_set(&parsed, cName, cValue, &failure), &failure); err != nil {
		return err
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
	override(&o.CPUTime, goDuration(parsed.cpu_time))
	override(&o.MaxOutput, goAmount(parsed.max_output))
	override(&o.Isolation, Isolation(parsed.isolation))
	o.Require |= Layers(parsed.require)
	overrideText(&o.CgroupParent, parsed.cgroup_parent)
	overrideText(&o.Python, parsed.python)
	o.Explain = parsed.explain != 0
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

func (o *Options) toC(a *arena) *C.sandbox_options {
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
		cpu_time:      seconds(o.CPUTime),
		max_output:    a.amount("max_output", o.MaxOutput),
		env:           a.texts("env", o.Env),
		mounts:        mountsToC(a, o.Mounts),
		mount_count:   C.size_t(len(o.Mounts)),
		isolation:     C.uint64_t(o.Isolation),
		require:       C.uint64_t(o.Require),
		cgroup_parent: a.optionalText("cgroup_parent", o.CgroupParent),
		python:        a.optionalText("python", o.Python),
		explain:       flag(o.Explain),
	}
}

func mountsToC(a *arena, mounts []Mount) *C.sandbox_mount {
	if len(mounts) == 0 {
		return nil
	}
	list := allocate[C.sandbox_mount](a, len(mounts))
	for i, mount := range mounts {
		list[i] = C.sandbox_mount{
			size:  C.sizeof_sandbox_mount,
			host:  a.optionalText("mount", mount.Host),
			guest: a.optionalText("mount", mount.Guest),
			mode:  C.uint64_t(mount.Mode),
			spec:  a.optionalText("mount", mount.Spec),
		}
	}
	return &list[0]
}
