package agentbox

// #include <agentbox.h>
import "C"

import (
	"fmt"
	"strings"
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

// String returns the library's names, separated by commas.
func (l Layers) String() string {
	return joinNames(uint64(l), func(bit C.uint64_t) *C.char { return C.sandbox_layer_name(bit) })
}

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

// String returns the library's names, separated by commas.
func (l Limits) String() string {
	return joinNames(uint64(l), func(bit C.uint64_t) *C.char { return C.sandbox_limit_name(bit) })
}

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

// String returns the library's name, such as "exec_failed".
func (r Reason) String() string {
	return nameOr(C.sandbox_reason_name(C.uint32_t(r)), uint64(r))
}

func nameOr(name *C.char, number uint64) string {
	if name == nil {
		return fmt.Sprintf("%#x", number)
	}
	return C.GoString(name)
}

func joinNames(set uint64, name func(C.uint64_t) *C.char) string {
	var names []string
	for bit := uint64(1); bit != 0; bit <<= 1 {
		if set&bit != 0 {
			names = append(names, nameOr(name(C.uint64_t(bit)), bit))
		}
	}
	return strings.Join(names, ",")
}
