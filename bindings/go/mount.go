package agentbox

// #include <agentbox.h>
import "C"

// A Mount shows the guest a host folder or file. Give Host, or else the shorthand in Spec.
type Mount struct {
	_ growable

	Host  string // relative to the caller's working folder
	Guest string // absolute; default: the host's absolute path
	Mode  MountMode
	Spec  string // HOST[:GUEST][:ro|rw|cow]
}

// A MountMode says what the guest may do with a [Mount].
type MountMode uint64

// The modes of a mount.
const (
	MountReadOnly    MountMode = C.SANDBOX_MOUNT_RO
	MountReadWrite   MountMode = C.SANDBOX_MOUNT_RW
	MountCopyOnWrite MountMode = C.SANDBOX_MOUNT_COW // a folder that takes writes and keeps them from the host
)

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

func goMounts(first *C.sandbox_mount, count C.size_t) (mounts []Mount) {
	for _, mount := range strided(first, count) {
		mounts = append(mounts, Mount{
			Host:  C.GoString(mount.host),
			Guest: C.GoString(mount.guest),
			Mode:  MountMode(mount.mode),
			Spec:  C.GoString(mount.spec),
		})
	}
	return mounts
}
