package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// fromManual runs the manual's command, with its program built where the test can throw it away.
func fromManual(t *testing.T, policy string) *exec.Cmd {
	manual, err := os.ReadFile("../../../docs/integrations.md")
	if err != nil {
		t.Fatal(err)
	}
	lines := regexp.MustCompile("(?s)\n## Go\n.*?```sh\n(.*?)```").FindSubmatch(manual)[1]
	root, _ := filepath.Abs("../../..")
	cmd := exec.Command("sh", "-ec", strings.ReplaceAll(string(lines), "/path/to/libagentbox", root))
	cmd.Dir, cmd.Stderr = t.TempDir(), os.Stderr
	if err := os.WriteFile(filepath.Join(cmd.Dir, "agentbox.conf"), []byte(policy), 0o600); err != nil {
		t.Fatal(err)
	}
	return cmd
}

func TestWithTheOfficialClient(t *testing.T) {
	t.Setenv("CANARY", "secret")
	transport := &mcp.CommandTransport{Command: fromManual(t, "timeout = 3s\nenv = GIVEN=yes\n")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	call := func(tool, name, value, want string, fails bool) *mcp.CallToolResult {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]any{name: value}})
		if err != nil {
			t.Fatal(err)
		}
		if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, want) || result.IsError != fails {
			t.Errorf("%s gave %q, error %v", value, text, result.IsError)
		}
		return result
	}

	call("run_code", "code", "x = 21; print('kept', file=open('f', 'w'), flush=True)", "", false)
	call("run_code", "code", "x * 2", "42", false)
	call("run_code", "code", "x / 0", "ZeroDivisionError", true)
	call("run_command", "command", `cat f; echo "[$CANARY][$GIVEN]"`, "kept\n[][yes]", false)
	call("run_command", "command", "sleep 20", "timed out after 3s", true)

	var dot bytes.Buffer
	if err := png.Encode(&dot, image.NewGray(image.Rect(0, 0, 1, 1))); err != nil {
		t.Fatal(err)
	}
	figure := fmt.Sprintf("class F:\n    def _repr_png_(self): return bytes.fromhex('%x')\nF()", dot.Bytes())
	shown := call("run_code", "code", figure, "", false).Content[1].(*mcp.ImageContent)
	if shown.MIMEType != "image/png" || !bytes.Equal(shown.Data, dot.Bytes()) {
		t.Errorf("got %+v", shown)
	}
	if many := call("run_code", "code", "for _ in range(20): display(F())", "", false); len(many.Content) != mostFigures+2 {
		t.Errorf("got %d parts", len(many.Content))
	}
	if err := session.Close(); err != nil {
		t.Error(err)
	}
}
