package agentbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func echo(_ context.Context, args, kwargs json.RawMessage) (any, error) {
	return map[string]any{"args": args, "kwargs": kwargs}, nil
}

func offer(tool agentbox.Tool) *agentbox.CodeOptions {
	return &agentbox.CodeOptions{Tools: map[string]agentbox.Tool{"tool": tool}}
}

func offerFunc(work func(context.Context) (any, error)) *agentbox.CodeOptions {
	return offer(func(ctx context.Context, _, _ json.RawMessage) (any, error) { return work(ctx) })
}

func answering(result any, err error) *agentbox.CodeOptions {
	return offerFunc(func(context.Context) (any, error) { return result, err })
}

func TestToolsTakeAndGiveJSON(t *testing.T) {
	box := newInterpreter(t, nil)
	equal(t, runCode(t, box, `tool(2**70, 'é\0', k=None)`, offer(echo)).Text,
		`{'args': [1180591620717411303424, 'é\x00'], 'kwargs': {'k': None}}`)
	equal(t, runCode(t, box, "len(tool('x' * 1000000)['args'][0])", offer(echo)).Text, "1000000")
	equal(t, runCode(t, box, "tool() is None", answering(nil, nil)).Text, "True")
	raised(t, runCode(t, box, "tool()", nil), "ToolError", "isn't offered")
}

func TestAToolSeesEarlierOutputAndMayUseTheSandbox(t *testing.T) {
	type key struct{}
	box := newInterpreter(t, nil)
	var out strings.Builder
	options := offerFunc(func(ctx context.Context) (any, error) {
		note, err := box.ReadFile(ctx, "note")
		return []any{out.String(), string(note), ctx.Value(key{})}, err
	})
	options.Stdout = &out
	cell, err := box.RunCode(context.WithValue(background, key{}, "trace"),
		"print('file', file=open('note', 'w'), flush=True); print('before', flush=True); tool()", options)
	must(t, err)
	equal(t, cell.Text, `['before\n', 'file\n', 'trace']`)
}

func TestAToolsFailureIsRaisedInTheGuest(t *testing.T) {
	box := newInterpreter(t, nil)
	for part, options := range map[string]*agentbox.CodeOptions{
		`no\x00 luck`:        answering(1, errors.New("no\x00 luck")),
		"isn't JSON":         answering(make(chan int), nil),
		"longer than 16 MiB": answering(make([]byte, 12<<20), nil),
		"tool: the answer":   answering(nil, errors.New(strings.Repeat("x", 17<<20))),
		"failed on the host": offerFunc(func(context.Context) (any, error) { runtime.Goexit(); return nil, nil }),
	} {
		raised(t, runCode(t, box, "tool()", options), "ToolError", part)
	}
	equal(t, value(t, box, "kept"), "42")
}

func TestAToolsPanicIsLoggedAndKeptFromTheGuest(t *testing.T) {
	defer log.SetFlags(log.Flags()) // slog.SetDefault changes these two
	defer log.SetOutput(os.Stderr)
	defer slog.SetDefault(slog.Default())
	panics := make(chan slog.Record, 1)
	recorder := newRecorder()
	recorder.before = func(_ context.Context, record slog.Record) { panics <- record }
	slog.SetDefault(recorder.logger)

	box := newInterpreter(t, nil)
	cell := runCode(t, box, "tool()", offerFunc(func(context.Context) (any, error) { panic("secret") }))
	raised(t, cell, "ToolError", "tool failed on the host")
	equal(t, strings.Contains(cell.Summary(0), "secret"), false)
	contains(t, fmt.Sprint(<-panics), "a tool panicked")
	equal(t, value(t, box, "kept"), "42")
}

func TestAMalformedCallNeverReachesTheTool(t *testing.T) {
	box := newInterpreter(t, nil)
	value(t, box, "from _agentbox.tools import exchange; session = display.__self__")
	send := func(call string) string {
		return runCode(t, box, "exchange(session, 'tool', "+call+")[1].decode()", answering("reached", nil)).Text
	}
	contains(t, send(`b' { "args" : [], "kwargs" : {} }'`), "reached")
	for _, call := range []string{
		`b''`, `b'null'`, `b'[]'`, `b'{'`, `b'{"args": []}'`, `b'{"args": null, "kwargs": {}}'`,
		`b'{"args": {}, "kwargs": []}'`, `b'{"args": [], "kwargs": {}} 1'`, `b'{"args": ["\xff"], "kwargs": {}}'`,
		`b'{"kwargs": {}, "args": ' + b'[' * 20000 + b']' * 20000 + b'}'`,
	} {
		contains(t, send(call), "must be the JSON")
	}
}

func TestATimeoutDoesntWaitForATool(t *testing.T) {
	box := newInterpreter(t, nil)
	runCode(t, box, "tool()", offer(echo)) // so that the time isn't spent on imports
	ended, release := make(chan struct{}), make(chan struct{})
	options := offerFunc(func(ctx context.Context) (any, error) {
		<-ctx.Done()
		close(ended)
		<-release
		return "late", nil
	})
	options.Timeout = longEnough
	equal(t, runCode(t, box, "tool()", options).Reason, agentbox.ReasonTimeout)
	select {
	case <-ended:
	case <-time.After(20 * time.Second):
		t.Fatal("the tool wasn't called, or its context didn't end")
	}

	cell := runCode(t, box, "tool(), kept", offerFunc(func(context.Context) (any, error) {
		close(release)
		return "timely", nil
	}))
	equal(t, cell.Text, "('timely', 42)")
}

func TestAContextsEndIsNotAToolsFailure(t *testing.T) {
	box := newInterpreter(t, nil)
	for round := 0; round < 10; round++ {
		ctx, cancel := context.WithTimeout(background, time.Minute)
		want, act := agentbox.ReasonCancelled, cancel
		if round == 9 {
			cancel()
			ctx, cancel = context.WithTimeout(background, 2*shortWhile)
			want, act = agentbox.ReasonTimeout, func() {}
		}
		cell, err := box.RunCode(ctx, "tool()", offerFunc(func(ctx context.Context) (any, error) {
			act()
			<-ctx.Done()
			return nil, ctx.Err()
		}))
		cancel()
		must(t, err)
		equal(t, cell.Reason, want)
		equal(t, cell.StateLost, false)
	}
}

func TestAToolMayCloseItsSandbox(t *testing.T) {
	box := newBox(t, nil)
	err := errorOf(box.RunCode(background, "tool()", offerFunc(func(context.Context) (any, error) { return nil, box.Close() })))
	is(t, err, agentbox.ErrClosed)
}
