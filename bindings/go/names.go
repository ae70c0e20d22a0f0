package agentbox

// #include <agentbox.h>
import "C"

// Pull says when an Image is fetched from its registry.
type Pull uint64

// The rules for pulling.
const (
	PullMissing Pull = C.SANDBOX_PULL_MISSING // the default: a name that isn't stored is pulled
	PullNever   Pull = C.SANDBOX_PULL_NEVER
)

// Isolation is the means of keeping a guest in.
type Isolation uint64

// The levels of isolation. Code that takes its paths from [Info] and [Sandbox.GuestPath], or uses
// relative ones, works at each.
const (
	IsolationNamespaces Isolation = C.SANDBOX_ISOLATION_NAMESPACES // the default
	IsolationLandlock   Isolation = C.SANDBOX_ISOLATION_LANDLOCK   // for places with no user namespaces
	IsolationAuto       Isolation = C.SANDBOX_ISOLATION_AUTO       // the stronger of those two that starts
	IsolationGVisor     Isolation = C.SANDBOX_ISOLATION_GVISOR     // a second kernel in user space; needs runsc
	IsolationMicroVM    Isolation = C.SANDBOX_ISOLATION_MICROVM    // a virtual machine; needs QEMU, KVM and `agentbox kernel prepare`
	IsolationEmulated   Isolation = C.SANDBOX_ISOLATION_EMULATED   // the same without KVM, for tests: it adds no boundary
	IsolationWasm       Isolation = C.SANDBOX_ISOLATION_WASM       // WASI modules and Pyodide, and no native programs
)

// Layers is a set of protections.
type Layers uint64

// Which are in force depends on the level, the machine and the caller; [Info] says.
const (
	LayerNamespaces     Layers = C.SANDBOX_LAYER_NAMESPACES
	LayerReadOnlyRoot   Layers = C.SANDBOX_LAYER_READ_ONLY_ROOT
	LayerNoCapabilities Layers = C.SANDBOX_LAYER_NO_CAPABILITIES
	LayerNoNewPrivs     Layers = C.SANDBOX_LAYER_NO_NEW_PRIVS
	LayerSeccomp        Layers = C.SANDBOX_LAYER_SECCOMP
	LayerRlimits        Layers = C.SANDBOX_LAYER_RLIMITS
	LayerLandlock       Layers = C.SANDBOX_LAYER_LANDLOCK
	LayerCgroupMemory   Layers = C.SANDBOX_LAYER_CGROUP_MEMORY
	LayerCgroupSwap     Layers = C.SANDBOX_LAYER_CGROUP_SWAP
	LayerCgroupCPU      Layers = C.SANDBOX_LAYER_CGROUP_CPU
	LayerCgroupPids     Layers = C.SANDBOX_LAYER_CGROUP_PIDS
	LayerWatchdog       Layers = C.SANDBOX_LAYER_WATCHDOG       // memory is sampled, for want of a cgroup
	LayerOwnUser        Layers = C.SANDBOX_LAYER_OWN_USER       // a host user id that no other sandbox has
	LayerClosedSockets  Layers = C.SANDBOX_LAYER_CLOSED_SOCKETS // no mount leads to a host's Unix socket
	LayerOwnProc        Layers = C.SANDBOX_LAYER_OWN_PROC       // a /proc with the guest's processes, and no others
	LayerNotRoot        Layers = C.SANDBOX_LAYER_NOT_ROOT       // the guest's user id on the host isn't 0
	LayerOwnKernel      Layers = C.SANDBOX_LAYER_OWN_KERNEL     // the guest's system calls never reach the host's kernel
)

// Has reports whether all of wanted are in the set.
func (l Layers) Has(wanted Layers) bool { return l&wanted == wanted }

// Limits is a set of limits that something in the sandbox ran into.
type Limits uint64

// Each limit is named after its option.
const (
	LimitMemory      Limits = C.SANDBOX_LIMIT_MEMORY // a process was killed
	LimitPids        Limits = C.SANDBOX_LIMIT_PIDS   // a fork or a thread was refused
	LimitScratchSize Limits = C.SANDBOX_LIMIT_SCRATCH_SIZE
	LimitTmpSize     Limits = C.SANDBOX_LIMIT_TMP_SIZE
	LimitMaxOutput   Limits = C.SANDBOX_LIMIT_MAX_OUTPUT
	LimitLifetime    Limits = C.SANDBOX_LIMIT_LIFETIME

	LimitTenantMemory    Limits = C.SANDBOX_LIMIT_TENANT_MEMORY // a process was killed, perhaps through no fault of its own
	LimitTenantPids      Limits = C.SANDBOX_LIMIT_TENANT_PIDS
	LimitTenantCPUBudget Limits = C.SANDBOX_LIMIT_TENANT_CPU_BUDGET
)

// Has reports whether all of wanted are in the set.
func (l Limits) Has(wanted Limits) bool { return l&wanted == wanted }

// A Reason says how a command ended.
type Reason uint32

// The reasons, each with its exit code.
const (
	ReasonExited     Reason = C.SANDBOX_REASON_EXITED      // its status
	ReasonSignaled   Reason = C.SANDBOX_REASON_SIGNALED    // 128 + the signal
	ReasonExecFailed Reason = C.SANDBOX_REASON_EXEC_FAILED // 127 if the program wasn't found, else 126
	ReasonTimeout    Reason = C.SANDBOX_REASON_TIMEOUT     // 124
	ReasonCPUTime    Reason = C.SANDBOX_REASON_CPU_TIME    // 124
	ReasonMemory     Reason = C.SANDBOX_REASON_MEMORY      // 137: killed at this sandbox's own limit
	ReasonCancelled  Reason = C.SANDBOX_REASON_CANCELLED   // 137
)
