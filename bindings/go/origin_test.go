package agentbox_test

import (
	"context"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"agentbox.invalid/agentbox"
)

func TestEachSandboxHasItsOwnID(t *testing.T) {
	box := newBox(t, nil)
	equal(t, regexp.MustCompile(`^[0-9a-f]{16}$`).MatchString(box.ID()), true)
	equal(t, box.ID(), box.Info().ID)
	result, err := box.Exec(background, "true")
	must(t, err)
	equal(t, result.SandboxID, box.ID())
	equal(t, box.ID() == newBox(t, nil).ID(), false)
}

func TestEveryErrorHasItsOrigin(t *testing.T) {
	options := asTenant(t, agentbox.Options{Labels: map[string]string{"user": `u"1`}, MaxOutput: 1})
	box := newBox(t, options)
	options.Labels["user"] = "changed since"
	labels := map[string]string{"tenant": t.Name(), "user": `u"1`}
	suffix := " (sandbox " + box.ID() + `, tenant="` + t.Name() + `", user="u\"1")`
	check := func(err, kind error) {
		t.Helper()
		is(t, err, kind)
		equal(t, strings.Count(err.Error(), suffix), 1)
		equal(t, failureIn(t, err).SandboxID, box.ID())
		same(t, failureIn(t, err).Labels, labels)
		clear(failureIn(t, err).Labels)
	}

	calls := everyCall(t, box)
	ended, cancel := context.WithCancel(background)
	cancel()
	view := box.FS(background, ".")
	check(errorOf(box.ReadFile(background, "missing")), fs.ErrNotExist)
	check(errorOf(box.Open(background, "missing")), fs.ErrNotExist)
	check(errorOf(box.ReadLink(background, "file")), syscall.EINVAL)
	check(errorOf(box.GuestPath("/unmounted")), fs.ErrNotExist)
	check(errorOf(box.CopyOut(background, "missing", t.TempDir()+"/out", nil)), fs.ErrNotExist)
	check(errorOf(box.CopyIn(ended, t.TempDir(), "in", nil)), context.Canceled)
	check(box.Mkdir(background, "d", agentbox.WithMode(0)), agentbox.ErrPolicy)
	check(errorOf(view.Open("missing")), fs.ErrNotExist)
	check(errorOf(view.Open("../a")), fs.ErrInvalid)
	check(errorOf(box.Exec(background, "a\x00")), agentbox.ErrPolicy)
	check(errorOf(box.Exec(ended, "true")), context.Canceled)
	check(errorOf(box.Command(background, "echo", "long").Output()), agentbox.ErrTruncated)

	cmd := box.Command(background, "false")
	check(cmd.Set("timeout", "soon"), agentbox.ErrPolicy)
	check(cmd.Wait(), agentbox.ErrPolicy)
	pipe, err := cmd.StdinPipe()
	must(t, err)
	exit := exitError(t, cmd.Run())
	equal(t, exit.SandboxID, box.ID())
	same(t, exit.Labels, labels)
	equal(t, exit.Error(), exit.Message+suffix)
	check(errorOf(pipe.Write([]byte("late"))), fs.ErrClosed)
	check(cmd.Kill(), os.ErrProcessDone)
	check(cmd.Run(), agentbox.ErrPolicy)

	must(t, box.Close())
	for _, call := range calls {
		check(call(), agentbox.ErrClosed)
	}
}

func TestAFailedCreationHasItsLabels(t *testing.T) {
	labels := map[string]string{"user": "u1"}
	for _, options := range []*agentbox.Options{
		{Pids: -1}, {Memory: 512}, {Require: agentbox.LayerCgroupMemory | agentbox.LayerWatchdog},
	} {
		options.Labels = labels
		err := errorOf(agentbox.New(background, options))
		same(t, failureIn(t, err).Labels, labels)
		contains(t, err.Error(), `user="u1")`)
	}
	same(t, failureIn(t, errorOf(agentbox.Doctor(background, &agentbox.Options{Memory: 512, Labels: labels}))).Labels, labels)
}

func TestWithoutLabelsAnErrorsTextIsPlain(t *testing.T) {
	box := newBox(t, nil)
	failure := failureIn(t, errorOf(box.ReadFile(background, "missing")))
	equal(t, failure.SandboxID, box.ID())
	equal(t, failure.Error(), "agentbox: "+failure.Message)
	must(t, box.Close())
	equal(t, errorOf(box.Usage(background)).Error(), agentbox.ErrClosed.Error())
}
