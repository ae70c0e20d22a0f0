package agentbox

// #include <agentbox.h>
import "C"

import "unsafe"

// LoadPolicy reads a policy file. Change the result, or append to its lists, to override the file.
// Labels is nil if the file has none. The file's timeout becomes StartTimeout, and ExecTimeout
// unless the file sets that.
//
// A mistake in the file is [ErrPolicy], with the line and the nearest valid name.
func LoadPolicy(path string) (*Options, error) {
	var a arena
	defer a.free()
	cPath := a.text("policy", path)
	if a.err != nil {
		return nil, a.err
	}
	var policy *C.sandbox_policy
	var failure C.sandbox_error
	if err := check(C.sandbox_policy_load(cPath, &policy, &failure), &failure); err != nil {
		return nil, err
	}
	defer C.sandbox_policy_free(policy)

	command := policy.command // its other settings are among the options too
	options := &Options{
		Env:          goTexts(policy.options.env),
		Mounts:       goMounts(policy.options.mounts, policy.options.mount_count),
		AllowHosts:   goHosts(policy.options.allow_hosts, policy.options.allow_host_count),
		Labels:       goLabels(policy.options.labels),
		Hide:         goTexts(policy.options.hide),
		ReadOnly:     goTexts(policy.options.read_only),
		Volumes:      goTexts(policy.options.volumes),
		Cwd:          C.GoString(command.cwd),
		StartTimeout: goDuration(command.timeout),
	}
	options.merge(policy.options)
	return options, nil
}

// goMounts steps by the library's size of a mount, which a later version may have grown.
func goMounts(first *C.sandbox_mount, count C.size_t) (mounts []Mount) {
	for i := C.size_t(0); i < count; i++ {
		mount := (*C.sandbox_mount)(unsafe.Add(unsafe.Pointer(first), i*first.size))
		mounts = append(mounts, Mount{
			Host:  C.GoString(mount.host),
			Guest: C.GoString(mount.guest),
			Mode:  MountMode(mount.mode),
			Spec:  C.GoString(mount.spec),
		})
	}
	return mounts
}
