// Package agentbox runs untrusted code where it can't reach the host's secrets, files or network.
// It binds libagentbox, which it finds through pkg-config.
//
// [New] makes a [Sandbox]. [Sandbox.Exec] runs a command and returns a [Result]: a guest's failure
// is a result, and only the sandbox's own failure is an error. [Sandbox.Command] gives a [Cmd] in
// the manner of os/exec, and [Sandbox.FS] a view for io/fs. [Sandbox.RunCode] runs Python in an
// interpreter that keeps its state. A [Pool] makes sandboxes ahead. [Sandbox.Changes] gives what a
// guest did in a [MountCopyOnWrite] mount, to review and apply.
//
// Cancelling a call's context stops what the call started, and the context's deadline replaces the
// default timeout. Calls wait in the runtime's poller, so they hold no thread, unless they say so.
//
// Structs may gain fields, so they take only keyed literals and can't be compared with ==. Enums may
// gain members. As text they have the library's names, and a zero with no name is empty.
package agentbox

// #cgo pkg-config: agentbox
// #include <agentbox.h>
import "C"

// growable is the first field of each exported struct, where it takes no room. It rules out unkeyed
// literals and ==, either of which would make it a break to add a field.
type growable [0]func()

// Version returns the version of the library that is linked.
func Version() string {
	return C.GoString(C.sandbox_version())
}
