package agentbox

// #include <agentbox.h>
import "C"

var (
	isolations   = vocabulary[Isolation]{step: "isolation", name: func(i Isolation) string { return C.GoString(C.sandbox_isolation_name(C.uint64_t(i))) }}
	reasons      = vocabulary[Reason]{step: "reason", name: func(r Reason) string { return C.GoString(C.sandbox_reason_name(C.uint32_t(r))) }}
	changeKinds  = vocabulary[ChangeKind]{step: "kind", name: func(k ChangeKind) string { return C.GoString(C.sandbox_change_kind_name(C.uint32_t(k))) }}
	changeStates = vocabulary[ChangeState]{step: "state", name: func(s ChangeState) string { return C.GoString(C.sandbox_change_state_name(C.uint32_t(s))) }}
	layers       = vocabulary[Layers]{step: "layers", isSet: true, name: func(l Layers) string { return C.GoString(C.sandbox_layer_name(C.uint64_t(l))) }}
	limits       = vocabulary[Limits]{step: "limits", isSet: true, name: func(l Limits) string { return C.GoString(C.sandbox_limit_name(C.uint64_t(l))) }}

	// The library reads these words, and has no call that gives them.
	pulls      = listed("pull", map[Pull]string{PullMissing: "missing", PullNever: "never"})
	mountModes = listed("mode", map[MountMode]string{MountReadOnly: "ro", MountReadWrite: "rw", MountCopyOnWrite: "cow"})
)

// String returns the name, such as "landlock".
func (i Isolation) String() string { return isolations.show(i) }

// MarshalText implements encoding.TextMarshaler.
func (i Isolation) MarshalText() ([]byte, error) { return isolations.marshal(i) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (i *Isolation) UnmarshalText(text []byte) error { return isolations.unmarshal(i, text) }

// String returns "missing" or "never".
func (p Pull) String() string { return pulls.show(p) }

// MarshalText implements encoding.TextMarshaler.
func (p Pull) MarshalText() ([]byte, error) { return pulls.marshal(p) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pull) UnmarshalText(text []byte) error { return pulls.unmarshal(p, text) }

// String returns "ro", "rw" or "cow".
func (m MountMode) String() string { return mountModes.show(m) }

// MarshalText implements encoding.TextMarshaler.
func (m MountMode) MarshalText() ([]byte, error) { return mountModes.marshal(m) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *MountMode) UnmarshalText(text []byte) error { return mountModes.unmarshal(m, text) }

// String returns the name, such as "exec_failed".
func (r Reason) String() string { return reasons.show(r) }

// MarshalText implements encoding.TextMarshaler.
func (r Reason) MarshalText() ([]byte, error) { return reasons.marshal(r) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Reason) UnmarshalText(text []byte) error { return reasons.unmarshal(r, text) }

// String returns the name, such as "added".
func (k ChangeKind) String() string { return changeKinds.show(k) }

// MarshalText implements encoding.TextMarshaler.
func (k ChangeKind) MarshalText() ([]byte, error) { return changeKinds.marshal(k) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *ChangeKind) UnmarshalText(text []byte) error { return changeKinds.unmarshal(k, text) }

// String returns the name, such as "pending".
func (s ChangeState) String() string { return changeStates.show(s) }

// MarshalText implements encoding.TextMarshaler.
func (s ChangeState) MarshalText() ([]byte, error) { return changeStates.marshal(s) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *ChangeState) UnmarshalText(text []byte) error { return changeStates.unmarshal(s, text) }

// String returns the names, separated by commas.
func (l Layers) String() string { return layers.show(l) }

// MarshalText implements encoding.TextMarshaler.
func (l Layers) MarshalText() ([]byte, error) { return layers.marshal(l) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Layers) UnmarshalText(text []byte) error { return layers.unmarshal(l, text) }

// String returns the names, separated by commas.
func (l Limits) String() string { return limits.show(l) }

// MarshalText implements encoding.TextMarshaler.
func (l Limits) MarshalText() ([]byte, error) { return limits.marshal(l) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Limits) UnmarshalText(text []byte) error { return limits.unmarshal(l, text) }
