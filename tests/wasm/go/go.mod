module agentbox.invalid/tests/wasm

go 1.21

require agentbox.invalid/agentbox v0.0.0

replace agentbox.invalid/agentbox => ../../../bindings/go
