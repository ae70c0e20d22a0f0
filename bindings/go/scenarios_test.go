package agentbox_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentbox.invalid/agentbox"
)

// Paths and scratch space, which docs/levels.md lists as differing at the landlock level.
var namespacesOnly = []string{"workspace", "cwd", "read_only_tree", "scratch_size", "tmp_size"}

func TestScenarios(t *testing.T) { atEachLevel(t, runScenarios) }

func runScenarios(t *testing.T, level agentbox.Isolation) {
	table, err := os.ReadFile("../../tests/scenarios.tsv")
	must(t, err)
	rows := 0
	for _, line := range strings.Split(string(table), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		row := strings.Split(line, "\t")
		if len(row) != 9 {
			t.Fatalf("want 9 columns: %q", line)
		}
		for i := range row {
			if row[i] == "-" {
				row[i] = ""
			}
		}
		if level == agentbox.IsolationLandlock && slices.Contains(namespacesOnly, row[0]) {
			continue
		}
		rows++
		t.Run(row[0], func(t *testing.T) { runScenario(t, level, row) })
	}
	if rows == 0 {
		t.Fatal("the table has no scenarios")
	}
}

func runScenario(t *testing.T, level agentbox.Isolation, row []string) {
	boxOption, commandOption, input, script := row[1], row[2], row[3], row[4]
	reason, exitCode, stdout, limit := row[5], row[6], row[7], row[8]
	unescape := strings.NewReplacer(`\n`, "\n").Replace

	options := agentbox.Options{Isolation: level}
	if name, value, ok := strings.Cut(boxOption, "="); ok {
		must(t, options.Set(name, value))
	}
	cmd := newBox(t, &options).Command(background, "sh", "-c", script)
	if name, value, ok := strings.Cut(commandOption, "="); ok {
		must(t, cmd.Set(name, value))
	}
	cmd.Input = []byte(unescape(input))
	result, err := cmd.Exec()
	must(t, err)

	equal(t, result.Reason.String(), reason)
	equal(t, strconv.Itoa(result.ExitCode), exitCode)
	equal(t, result.OK, reason == "exited" && exitCode == "0")
	equal(t, string(result.Stdout), unescape(stdout))
	equal(t, result.LimitsHit.String(), limit)
}
