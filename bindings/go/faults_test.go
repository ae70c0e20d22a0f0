package agentbox

import (
	"context"
	"errors"
	"io"
	"testing"
)

// These tests reach inside the binding to stage faults that a well-behaved guest never causes.

func openBox(t *testing.T) *Sandbox {
	t.Helper()
	box, err := New(context.Background(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { box.Close() })
	return box
}

func TestASandboxThatEndsWithoutCloseIsErrLost(t *testing.T) {
	box := openBox(t)
	if _, err := box.Exec(context.Background(), "true"); err != nil {
		t.Fatal(err)
	}
	box.stop()
	if _, err := box.Exec(context.Background(), "true"); !errors.Is(err, ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
}

func TestOutputThatNeverEndsIsGivenUpOn(t *testing.T) {
	cmd := openBox(t).Command(context.Background(), "sleep", "60")
	cmd.Stdout = io.Discard
	pipe, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	// To its readers, this is a command that has ended while its relay is stalled.
	cmd.plumbing.expectEnd()
	if _, err := io.ReadAll(pipe); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want an unexpected EOF", err)
	}
	copied := cmd.plumbing.copied[stdout]
	copied <- <-copied // waits for the copier to give up too

	var exit *ExitError
	if err := errors.Join(cmd.Kill(), cmd.Wait()); !errors.As(err, &exit) || !exit.Truncated {
		t.Errorf("got %v, want an *ExitError with truncated output", err)
	}
}
