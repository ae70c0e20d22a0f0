package agentbox

// #include <agentbox.h>
import "C"

import "context"

// A Finding is the state of one level or layer.
type Finding struct {
	_ growable

	Name    string
	InForce bool   // of a level: a command really ran at it
	Fix     string // one line: why it is absent and what to do, or empty if there is no gap
}

// A Diagnosis says what a sandbox gets on this machine, and how to get the rest.
type Diagnosis struct {
	_ growable

	OK            bool      // a sandbox with the given options works
	Isolation     Isolation // the one asked for if it works, else the strongest that does, else 0
	Levels        []Finding
	Layers        []Finding // at the level of Isolation
	LandlockABI   int       // 0 without Landlock
	CgroupVersion int       // 1, 2, or 0 without cgroups
}

// Doctor starts a sandbox at each level, runs a command in it, and says what is in force. options
// may be nil. What the machine lacks is a finding, not an error.
//
// It holds a thread for as long as the levels take to start, and once begun it isn't ended by the
// context. IsolationEmulated starts only if it is the one asked for; otherwise its Fix names what is
// missing, or is empty. It leaves the log and the tenant out. An Image is pulled as by [New].
func Doctor(ctx context.Context, options *Options) (Diagnosis, error) {
	if options == nil {
		options = &Options{}
	}
	return admit(ctx, options, func(entry gate, options *Options) (Diagnosis, error) {
		return diagnose(ctx, entry, options)
	}, func(Diagnosis) {})
}

func diagnose(ctx context.Context, entry gate, options *Options) (Diagnosis, error) {
	from := options.origin()
	var a arena
	defer a.free()
	cOptions := options.toC(&a, &auditLog{})
	if a.err != nil {
		return Diagnosis{}, from.mark(a.err)
	}
	var found *C.sandbox_diagnosis
	var failure C.sandbox_error
	err := entry.pass(ctx, func() error {
		return check(C.sandbox_doctor(cOptions, &found, &failure), &failure)
	})
	if err != nil {
		return Diagnosis{}, from.mark(err)
	}
	defer C.sandbox_diagnosis_free(found)
	return Diagnosis{
		OK:            found.ok != 0,
		Isolation:     Isolation(found.isolation),
		Levels:        goFindings(found.levels),
		Layers:        goFindings(found.layers),
		LandlockABI:   int(found.landlock_abi),
		CgroupVersion: int(found.cgroup_version),
	}, nil
}

func goFindings(list **C.sandbox_finding) (findings []Finding) {
	for _, found := range untilNull(list) {
		findings = append(findings, Finding{
			Name:    C.GoString(found.name),
			InForce: found.in_force != 0,
			Fix:     C.GoString(found.fix),
		})
	}
	return findings
}
