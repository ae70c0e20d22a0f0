package agentbox

// #include <agentbox.h>
import "C"

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"unicode/utf8"
)

// A Tool is a function of the host's that a cell may call. args is a JSON array and kwargs a JSON
// object, in which the guest has put whatever it likes. The result goes back through json.Marshal,
// and may take 16 MiB. An error is raised in the guest as ToolError, with its text.
//
// A cell's calls come one at a time, each on a goroutine of its own. The context derives from the
// one given to RunCode and ends when the cell does; RunCode doesn't wait for a tool that runs on.
// A panic is logged to slog's default logger, and the guest gets a ToolError without the details.
type Tool func(ctx context.Context, args, kwargs json.RawMessage) (any, error)

func toolsToC(a *arena, tools map[string]Tool) **C.char {
	if len(tools) == 0 {
		return nil
	}
	names := sortedNames(tools)
	for _, name := range names {
		if tools[name] == nil {
			a.refuse("tools", fmt.Sprintf("has a nil function for %q", name))
		}
	}
	return a.texts("tools", names)
}

// serve answers one call, even if the tool never returns normally. The guest chose the arguments,
// so a panic that they cause mustn't end the host.
func (r *cellRun) serve(ctx context.Context, name string, tool Tool, call []byte) {
	var result []byte
	failure := name + " failed on the host"
	defer func() {
		if value := recover(); value != nil {
			slog.ErrorContext(ctx, "agentbox: a tool panicked",
				"tool", name, "sandbox", r.box.ID(), "panic", value, "stack", string(debug.Stack()))
		}
		// An answer now could get ahead of the interruption, and pass it off as the tool's failure.
		if contextError(ctx) == nil {
			r.reply(name, result, failure)
		}
	}()
	result, err := tool.invoke(ctx, name, call)
	if err != nil {
		failure = err.Error()
	}
}

func (tool Tool) invoke(ctx context.Context, name string, call []byte) ([]byte, error) {
	var parts struct{ Args, Kwargs json.RawMessage }
	if !utf8.Valid(call) || json.Unmarshal(call, &parts) != nil ||
		!bytes.HasPrefix(parts.Args, []byte("[")) || !bytes.HasPrefix(parts.Kwargs, []byte("{")) {
		return nil, fmt.Errorf(`a call of %s must be the JSON {"args": [...], "kwargs": {...}}`, name)
	}
	value, err := tool(ctx, parts.Args, parts.Kwargs)
	if err != nil {
		return nil, err
	}
	result, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("the result of %s isn't JSON: %w", name, err)
	}
	return result, nil
}

// reply sends the result, or if that is nil the failure. Where the library refuses it, as for its
// size, the guest is told why instead.
func (r *cellRun) reply(name string, result []byte, failure string) {
	refused, ok := r.answer(result, failure).(*Error)
	if ok && r.answer(nil, name+": "+refused.Message) != nil {
		r.cancel()
	}
}

func (r *cellRun) answer(result []byte, failure string) error {
	var a arena
	defer a.free()
	var cResult, cFailure *C.char
	if result != nil {
		cResult = a.text("answer", string(result))
	} else {
		cFailure = a.text("answer", strings.ReplaceAll(failure, "\x00", `\x00`))
	}
	return r.use(func(handle *C.sandbox_cell, refusal *C.sandbox_error) C.int {
		return C.sandbox_cell_answer(handle, cResult, cFailure, refusal)
	})
}
