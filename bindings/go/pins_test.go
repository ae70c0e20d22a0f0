package agentbox

import (
	goflag "flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

const (
	pinsPath     = "testdata/pins.txt"
	rewrite      = "go test -run TestTheSurfaceIsPinned -write"
	pinsPreamble = "# What the Go package exports. After an addition, rewrite it with:\n#   " + rewrite + "\n"
)

var write = goflag.Bool("write", false, "take additions into "+pinsPath+", and never a break")

func compare(old, now surface) (additions, breaks []string) {
	for _, key := range sortedNames(old) {
		if form, kept := now[key]; !kept {
			breaks = append(breaks, key+" is gone")
		} else if form != old[key] {
			breaks = append(breaks, fmt.Sprintf("%s was %q and is %q", key, old[key], form))
		}
	}
	for _, key := range sortedNames(now) {
		if _, pinned := old[key]; pinned {
			continue
		}
		kind, name, _ := strings.Cut(key, " ")
		owner, _, _ := strings.Cut(name, ".")
		if kind == "requirement" && old["type "+owner] != "" {
			breaks = append(breaks, key+" is new, and existing implementations lack it")
		} else {
			additions = append(additions, key)
		}
	}
	return additions, breaks
}

func readPins(t *testing.T) surface {
	pins := surface{}
	for _, line := range strings.Split(readText(t, pinsPath), "\n") {
		if key, form, ok := strings.Cut(line, ": "); ok && !strings.HasPrefix(line, "#") {
			pins[key] = form
		}
	}
	return pins
}

func writePins(t *testing.T, pins surface) {
	text := pinsPreamble
	for _, key := range sortedNames(pins) {
		text += key + ": " + pins[key] + "\n"
	}
	if err := os.WriteFile(pinsPath, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestTheSurfaceIsPinned(t *testing.T) {
	now, err := surfaceOf(installedHeader(t), bindingSources(t))
	if err != nil {
		t.Fatal(err)
	}
	now["module path"] = strings.Fields(readText(t, "go.mod"))[1]
	switch additions, breaks := compare(readPins(t), now); {
	case len(breaks) > 0:
		t.Errorf("BREAK: programs that use this package would stop working:\n%s", strings.Join(breaks, "\n"))
	case *write:
		writePins(t, now)
	case len(additions) > 0:
		t.Errorf("these additions break nothing; to keep them for ever, run `%s`:\n%s", rewrite, strings.Join(additions, "\n"))
	}
}

const sampleHeader = "SANDBOX_ONE = 1 << 2,"

const samplePackage = `package sample
const One Kind = C.SANDBOX_ONE
var ErrOne = errors.New("one")
type Kind uint32
type Option func(*hidden)
type Thing struct { _ growable; Base; Size int64; private int }
type Doer interface { Do(n int) error }
func Make(a, b string) (thing *Thing) { return nil }
func (t Thing) Use(ctx context.Context) {}
`

func TestThePinsTellABreakFromAnAddition(t *testing.T) {
	old, err := surfaceOf(sampleHeader, []string{samplePackage})
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range []struct{ from, to, want string }{
		{"a, b string) (thing *Thing)", "x string, y string) *Thing", "nothing"},
		{"hidden", "renamed", "nothing"},
		{"private int", "other bool", "nothing"},

		{"private", "Public", "addition"},
		{"type Kind", "func (Kind) More() {}\ntype Kind", "addition"},
		{"type Kind", "const Two Kind = 2\ntype Kind", "addition"},
		{"type Kind", "type Fresh interface { Do() }\ntype Kind", "addition"},

		{"1 << 2", "1 << 3", "break"},
		{"One Kind", "One", "break"},
		{"ErrOne", "ErrTwo", "break"},
		{"uint32", "uint64", "break"},
		{"Kind uint32", "Kind = uint32", "break"},
		{"Base;", "", "break"},
		{"Size int64", "Size int", "break"},
		{"Size int64", "Size int64 `json:\"size\"`", "break"},
		{"Size", "size", "break"},
		{"a, b string", "a, b string, more ...int", "break"},
		{"(t Thing)", "(t *Thing)", "break"},
		{"Do(n int) error", "Do(n int) error; Undo()", "break"},
		{"Do(n int) error", "Do(n int) error; sealed()", "break"},
		{"Do(n int) error", "Do(n int) error; io.Closer", "break"},

		{"_ growable;", "", "refusal"},
		{"Base;", "Base; base;", "refusal"},
		{"C.SANDBOX_ONE", "C.SANDBOX_UNKNOWN", "refusal"},
		{`errors.New("one")`, "made()", "refusal"},
	} {
		header, source := strings.Replace(sampleHeader, edit.from, edit.to, 1), strings.Replace(samplePackage, edit.from, edit.to, 1)
		now, err := surfaceOf(header, []string{source})
		got := "nothing"
		switch additions, breaks := compare(old, now); {
		case header == sampleHeader && source == samplePackage:
			got = "no edit"
		case err != nil:
			got = "refusal"
		case len(breaks) > 0:
			got = "break"
		case len(additions) > 0:
			got = "addition"
		}
		if got != edit.want {
			t.Errorf("%q to %q: got %s (%v), want %s", edit.from, edit.to, got, err, edit.want)
		}
	}
}
