package agentbox_test

import (
	"encoding/json"
	"testing"

	"agentbox.invalid/agentbox"
)

type enums struct {
	Isolation agentbox.Isolation
	Pull      agentbox.Pull
	Mode      agentbox.MountMode
	Reason    agentbox.Reason
	Kind      agentbox.ChangeKind
	State     agentbox.ChangeState
	Layers    agentbox.Layers
	Limits    agentbox.Limits
}

var someEnums = enums{
	agentbox.IsolationGVisor, agentbox.PullNever, agentbox.MountCopyOnWrite, agentbox.ReasonExecFailed,
	agentbox.ChangeDeleted, agentbox.StateHeld, agentbox.LayerSeccomp | agentbox.LayerOwnKernel, agentbox.LimitPids,
}

func TestEnumsTravelAsTheirNames(t *testing.T) {
	for want, value := range map[string]enums{
		`{"Isolation":"gvisor","Pull":"never","Mode":"cow","Reason":"exec_failed","Kind":"deleted","State":"held","Layers":"seccomp,own_kernel","Limits":"pids"}`: someEnums,
		`{"Isolation":"","Pull":"","Mode":"ro","Reason":"","Kind":"","State":"","Layers":"","Limits":""}`:                                                         {},
	} {
		text, err := json.Marshal(value)
		must(t, err)
		equal(t, string(text), want)
		back := enums{1, 1, 1, 1, 1, 1, 1, 1}
		must(t, json.Unmarshal(text, &back))
		equal(t, back, value)
	}
}

func TestWhatHasNoNameIsRefused(t *testing.T) {
	for _, text := range []string{`{"Isolation":"gvisor,wasm"}`, `{"Mode":"rx"}`, `{"Layers":"seccomp,"}`, `{"Limits":"0x1"}`} {
		got := someEnums
		is(t, json.Unmarshal([]byte(text), &got), agentbox.ErrPolicy)
		equal(t, got, someEnums)
	}
	contains(t, new(agentbox.Pull).UnmarshalText([]byte("always")).Error(), `"always" is not one of missing, never`)
	is(t, errorOf(agentbox.Reason(99).MarshalText()), agentbox.ErrPolicy)
	is(t, errorOf((agentbox.LayerSeccomp | 1<<63).MarshalText()), agentbox.ErrPolicy)
}

func TestThePackagesOwnWordsAreTheLibrarys(t *testing.T) {
	for _, pull := range []agentbox.Pull{agentbox.PullMissing, agentbox.PullNever} {
		var options agentbox.Options
		must(t, options.Set("pull", pull.String()))
		equal(t, options.Pull, pull)
	}
	for _, mode := range []agentbox.MountMode{agentbox.MountReadOnly, agentbox.MountReadWrite, agentbox.MountCopyOnWrite} {
		options, err := agentbox.LoadPolicy(writePolicy(t, "mount = .:/data:"+mode.String()))
		must(t, err)
		equal(t, options.Mounts[0].Mode, mode)
	}
}
