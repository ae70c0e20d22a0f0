package agentbox

// #include <agentbox.h>
import "C"

// LoadPolicy reads a policy file. Change the result, or append to its lists, to override the file.
// Labels is nil if the file has none. The file's timeout stands for whichever of ExecTimeout and
// SpawnTimeout it lacks.
//
// A mistake in the file is [ErrPolicy], with the line and the nearest valid name.
func LoadPolicy(path string) (*Options, error) {
	var a arena
	var policy *C.sandbox_policy
	cPath, parsed := a.text("policy", path), C.sandbox_options{size: C.sizeof_sandbox_options}
	err := a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_policy_load(cPath, &parsed, &policy, failure) })
	if err != nil {
		return nil, err
	}
	defer C.sandbox_policy_free(policy)

	options := &Options{
		Env:          goTexts(parsed.env),
		Mounts:       goMounts(parsed.mounts, parsed.mount_count),
		AllowHosts:   goHosts(parsed.allow_hosts, parsed.allow_host_count),
		Labels:       goLabels(parsed.labels),
		AllowImports: goOptionalTexts(parsed.allow_imports),
		BlockImports: goTexts(parsed.block_imports),
		Hide:         goTexts(parsed.hide),
		ReadOnly:     goTexts(parsed.read_only),
		Volumes:      goTexts(parsed.volumes),
	}
	options.merge(&parsed)
	return options, nil
}
