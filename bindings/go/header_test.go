package agentbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// What the binding leaves out, and what it uses instead. Each of these functions would hold a
// thread while it blocks.
var shorthands = map[string]string{
	"sandbox_create":     "sandbox_begin",
	"sandbox_exec":       "sandbox_spawn",
	"sandbox_call":       "sandbox_submit",
	"sandbox_read_file":  "SANDBOX_ACTION_READ",
	"sandbox_write_file": "SANDBOX_ACTION_WRITE",
	"sandbox_stat":       "SANDBOX_ACTION_STAT",
	"sandbox_list":       "SANDBOX_ACTION_LIST",
	"sandbox_mkdir":      "SANDBOX_ACTION_MKDIR",
	"sandbox_remove":     "SANDBOX_ACTION_REMOVE",
	"sandbox_rename":     "SANDBOX_ACTION_RENAME",
	"sandbox_connect":    "SANDBOX_ACTION_CONNECT",

	"sandbox_run_code":     "sandbox_cell_start",
	"sandbox_pool_create":  "sandbox_pool_begin",
	"sandbox_pool_acquire": "sandbox_pool_begin_acquire",
}

var comments = regexp.MustCompile(`(?s:/\*.*?\*/)|//.*`)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func installedHeader(t *testing.T) string {
	t.Helper()
	folder, err := exec.Command("pkg-config", "--variable=includedir", "agentbox").Output()
	if err != nil {
		t.Fatal("pkg-config agentbox:", err)
	}
	return readText(t, filepath.Join(strings.TrimSpace(string(folder)), "agentbox.h"))
}

func bindingSources(t *testing.T) (sources []string) {
	t.Helper()
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			sources = append(sources, readText(t, path))
		}
	}
	return sources
}

// unused returns the header's functions, enumerators and fields that the code never mentions.
func unused(header, code string) (names []string) {
	header = comments.ReplaceAllString(header, "")
	for _, kind := range []struct{ declaration, use string }{
		{`\b(sandbox_\w+)\(`, `\bC\.(\w+)`},
		{`\b(SANDBOX_\w+) =`, `\bC\.(\w+)`},
		{`(?m)^ {4}\w[\w *]*[ *](\w+)(?:\[\d+\])?;`, `\._?(\w+)|\b(\w+):`}, // cgo spells type _type
	} {
		used := map[string]bool{}
		for _, match := range regexp.MustCompile(kind.use).FindAllStringSubmatch(code, -1) {
			used[strings.Join(match[1:], "")] = true
		}
		for _, match := range regexp.MustCompile(kind.declaration).FindAllStringSubmatch(header, -1) {
			name := match[1]
			if instead, ok := shorthands[name]; ok {
				name = instead
			}
			if !used[name] && name != "reserved" {
				names = append(names, name)
			}
		}
	}
	return names
}

func TestTheBindingCoversTheHeader(t *testing.T) {
	header, code := installedHeader(t), comments.ReplaceAllString(strings.Join(bindingSources(t), ""), "")
	if names := unused(header, code); len(names) > 0 {
		t.Errorf("the binding doesn't use %v", names)
	}
	for name := range shorthands {
		if !strings.Contains(header, name+"(") || strings.Contains(code, "C."+name+"(") {
			t.Errorf("%s no longer belongs in the list of shorthands", name)
		}
	}

	additions := "int sandbox_novel(void);\n    SANDBOX_NOVEL = 9,\n    uint64_t novel;\n"
	if got := fmt.Sprint(unused(additions, code)); got != "[sandbox_novel SANDBOX_NOVEL novel]" {
		t.Errorf("of three additions to the header, the check noticed %s", got)
	}
}

func TestVersionIsTheHeaders(t *testing.T) {
	if !strings.Contains(installedHeader(t), fmt.Sprintf("SANDBOX_VERSION %q", Version())) {
		t.Errorf("the header isn't that of version %q", Version())
	}
}
