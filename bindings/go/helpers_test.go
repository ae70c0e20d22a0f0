package agentbox_test

import (
	"bufio"
	"context"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"agentbox.invalid/agentbox"
)

var background = context.Background()

func newBox(t *testing.T, options *agentbox.Options) *agentbox.Sandbox {
	t.Helper()
	box, err := agentbox.New(background, options)
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return box
}

func needLandlock(t *testing.T) {
	t.Helper()
	if newBox(t, nil).Info().LandlockABI < 6 {
		t.Skip("needs Landlock ABI 6 (Linux 6.12)")
	}
}

func atEachLevel(t *testing.T, test func(*testing.T, agentbox.Isolation)) {
	t.Run("namespaces", func(t *testing.T) { test(t, agentbox.IsolationNamespaces) })
	t.Run("landlock", func(t *testing.T) {
		needLandlock(t)
		test(t, agentbox.IsolationLandlock)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func is(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("got error %v, want one that is %q", err, target)
		}
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}

// errorOf drops the value of a call that is expected to fail.
func errorOf[T any](_ T, err error) error { return err }

func failureIn(t *testing.T, err error) *agentbox.Error {
	t.Helper()
	var failure *agentbox.Error
	if !errors.As(err, &failure) {
		t.Fatalf("got %v, want an *Error", err)
	}
	return failure
}

func exitError(t *testing.T, err error) *agentbox.ExitError {
	t.Helper()
	var exit *agentbox.ExitError
	if !errors.As(err, &exit) {
		t.Fatalf("got %v, want an *ExitError", err)
	}
	return exit
}

// shell returns the output of a script that must succeed.
func shell(t *testing.T, box *agentbox.Sandbox, script string) string {
	t.Helper()
	result, err := box.Shell(background, script)
	must(t, err)
	if !result.OK {
		t.Fatalf("%s: %s", script, result.Summary(0))
	}
	return string(result.Stdout)
}

// startReady starts a command, waits for it to print "ready", and returns the rest of its output.
func startReady(t *testing.T, cmd *agentbox.Cmd) *bufio.Reader {
	t.Helper()
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	output := bufio.NewReader(pipe)
	equal(t, readLine(t, output), "ready")
	return output
}

func readLine(t *testing.T, from *bufio.Reader) string {
	t.Helper()
	line, err := from.ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line)
}

// onWrite is a writer that reports the event of output.
type onWrite func()

func (notify onWrite) Write(data []byte) (int, error) {
	notify()
	return len(data), nil
}

// countIn counts this process's descriptors ("fd") or threads ("task").
func countIn(t *testing.T, folder string) int {
	t.Helper()
	entries, err := os.ReadDir("/proc/self/" + folder)
	must(t, err)
	return len(entries)
}

// pattern returns bytes in which a lost, repeated or reordered block shows.
func pattern(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i ^ i>>8 ^ i>>16)
	}
	return data
}
