package agentbox

import (
	"fmt"
	"go/doc"
	"go/parser"
	"go/token"
	"regexp"
	"strings"
	"testing"
)

var (
	fenced      = regexp.MustCompile("(?ms)^[ \t]*(?:```|~~~)+([^\n]*)\n(.*?)^[ \t]*(?:```|~~~)+$")
	indented    = regexp.MustCompile(`\n\n( {4}|\t).*`)
	indentation = regexp.MustCompile(`(?m)^\t+`)
)

// runnableExamples returns the source of those that `go test` runs, which are those with an output.
func runnableExamples(t *testing.T, source string) (examples []string) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range doc.Examples(file) {
		if example.Output != "" {
			body := source[files.Position(example.Code.Pos()).Offset:files.Position(example.Code.End()).Offset]
			examples = append(examples, indentation.ReplaceAllString(body, ""))
		}
	}
	return examples
}

// unrun returns the first line of each block that is neither part of an example nor the first in a
// language that the installer takes.
func unrun(page string, examples []string, installer string) (lines []string) {
	seen := map[string]bool{}
	for _, block := range fenced.FindAllStringSubmatch(page, -1) {
		language, code := block[1], indentation.ReplaceAllString(block[2], "")
		runs := !seen[language] && strings.Contains(installer, "block "+language+" docs/go.md")
		seen[language] = true
		for _, example := range examples {
			runs = runs || language == "go" && strings.Contains(example, "\n"+code)
		}
		if !runs {
			lines = append(lines, strings.Split(code, "\n")[0])
		}
	}
	for _, line := range indented.FindAllString(fenced.ReplaceAllString(page, ""), -1) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestEveryBlockInTheManualRuns(t *testing.T) {
	page, installer := readText(t, "../../docs/go.md"), readText(t, "../../tests/packaging/go_install.sh")
	examples := runnableExamples(t, readText(t, "example_test.go"))
	if lines := unrun(page, examples, installer); len(lines) > 0 {
		t.Errorf("nothing runs the blocks that start with %q; copy each from example_test.go", lines)
	}

	examples = append(examples, runnableExamples(t, "package p\nfunc Example() {\nsilent()\n}\nfunc ExampleB() {\nloud()\n// Output: 1\n}")...)
	page += "\n```go\nloud()\n```\n```go\nsilent()\n```\n```sh\nsecond\n```\n```\nbare\n```\n\n    indented\n"
	if got := fmt.Sprint(unrun(page, examples, installer)); !strings.HasSuffix(got, "silent() second bare indented]") || strings.Contains(got, "loud") {
		t.Errorf("of four blocks that nothing runs, the check noticed %s", got)
	}
}
