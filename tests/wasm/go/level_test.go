// The wasm level from Go.
package level_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func newSandbox(t *testing.T) *agentbox.Sandbox {
	t.Helper()
	box, err := agentbox.New(context.Background(), &agentbox.Options{
		Isolation: agentbox.IsolationWasm,
		Mounts:    []agentbox.Mount{{Host: os.Getenv("AGENTBOX_TEST_MODULE"), Guest: "/tool.wasm"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { box.Close() })
	return box
}

func TestAModuleIsACommand(t *testing.T) {
	cmd := newSandbox(t).Command(context.Background(), "/tool.wasm", "cat")
	cmd.Stdin = strings.NewReader("hello")
	if output, err := cmd.Output(); err != nil || string(output) != "hello" {
		t.Fatalf("got %q, %v", output, err)
	}
}

func TestADeadlineHoldsWhilePyodideStarts(t *testing.T) {
	box := newSandbox(t)
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	if cell, err := box.RunCode(ctx, "x = 1", nil); err != nil || cell.Reason != agentbox.ReasonCancelled {
		t.Fatalf("got %v, %v", cell.Reason, err)
	}
	if cell, err := box.RunCode(context.Background(), "'x' in dir()", nil); err != nil || cell.Text != "False" {
		t.Fatalf("got %q, %v", cell.Text, err)
	}
}
