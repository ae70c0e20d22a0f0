package agentbox_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"agentbox.invalid/agentbox"
)

func realTempDir(t *testing.T) string {
	t.Helper()
	folder, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return folder
}

// newDataFolder also keeps a call that ignored it out of the real one.
func newDataFolder(t *testing.T) string {
	t.Helper()
	folder := realTempDir(t)
	t.Setenv("XDG_DATA_HOME", filepath.Join(folder, "default"))
	t.Cleanup(func() { is(t, errorOf(os.Stat(filepath.Join(folder, "default"))), fs.ErrNotExist) })
	return filepath.Join(folder, "store")
}

type project string

const untouched = "a=a b=b sub/c=c"

func newProject(t *testing.T) project {
	t.Helper()
	p := project(realTempDir(t))
	must(t, os.Mkdir(p.path("sub"), 0o755))
	for _, name := range []string{"a", "b", "sub/c"} {
		p.write(t, name, filepath.Base(name))
		must(t, os.Chmod(p.path(name), 0o644))
	}
	return p
}

func (p project) path(name string) string { return filepath.Join(string(p), name) }

func (p project) write(t *testing.T, name, line string) {
	t.Helper()
	must(t, os.WriteFile(p.path(name), []byte(line+"\n"), 0o644))
}

func (p project) files(t *testing.T) string {
	t.Helper()
	var found []string
	must(t, filepath.WalkDir(string(p), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = os.ReadFile(path)
			found = append(found, path[len(p)+1:]+"="+strings.TrimSpace(string(text)))
		}
		return err
	}))
	return strings.Join(found, " ")
}

func (p project) options() *agentbox.Options {
	return &agentbox.Options{Mounts: []agentbox.Mount{{Host: string(p), Guest: "/workspace", Mode: agentbox.MountCopyOnWrite}}}
}

// changedBy returns the changes that a script makes, in a sandbox that is then closed.
func (p project) changedBy(t *testing.T, script string) *agentbox.Changes {
	t.Helper()
	box := newBox(t, p.options())
	shell(t, box, script)
	changes := changesOf(t, box)
	must(t, box.Close())
	return changes
}

func changesOf(t *testing.T, box *agentbox.Sandbox) *agentbox.Changes {
	t.Helper()
	changes, err := box.Changes(background)
	must(t, err)
	t.Cleanup(func() { must(t, changes.Close()) })
	return changes
}

func states(changes *agentbox.Changes) string {
	var found []string
	for _, change := range changes.List() {
		found = append(found, fmt.Sprint(change.Path, "=", change.State))
	}
	return strings.Join(found, " ")
}

func only(paths ...string) *agentbox.Selection { return &agentbox.Selection{Paths: paths} }

func diff(t *testing.T, changes *agentbox.Changes, selection *agentbox.Selection) string {
	t.Helper()
	patch, err := changes.Diff(background, selection)
	must(t, err)
	return string(patch)
}

func TestChangesAreListedAndApplied(t *testing.T) {
	p := newProject(t)
	changes := p.changedBy(t, `umask 22; echo new >a; rm b; chmod 755 sub/c; mkdir "$(printf 'caf\351')"`)
	equal(t, changes.Root(), string(p))
	list, pending := changes.List(), agentbox.StatePending
	same(t, list, []agentbox.Change{
		{Path: "a", Kind: agentbox.ChangeModified, State: pending, Mode: 0o644, OldMode: 0o644, Size: 4},
		{Path: "b", Kind: agentbox.ChangeDeleted, State: pending, OldMode: 0o644},
		{Path: "caf\xe9", Kind: agentbox.ChangeAdded, State: pending, Mode: fs.ModeDir | 0o755},
		{Path: "sub/c", Kind: agentbox.ChangeMode, State: pending, Mode: 0o755, OldMode: 0o644, Size: 2},
	})
	equal(t, fmt.Sprint(list[1].Kind, list[1].IsDir(), list[2].IsDir()), "deleted false true")
	list[0].Path = "scribbled"
	equal(t, changes.List()[0].Path, "a")
	equal(t, p.files(t), untouched)

	must(t, changes.Apply(background, nil))
	equal(t, p.files(t), "a=new sub/c=c")
	equal(t, states(changes), "a=applied b=applied caf\xe9=applied sub/c=applied")
}

func TestGitTakesThePatch(t *testing.T) {
	p := newProject(t)
	changes := p.changedBy(t, "echo new >a; rm -r sub")
	equal(t, changes.List()[1].IsDir(), true)
	git := exec.Command("git", "apply")
	git.Dir, git.Stdin = string(p), strings.NewReader(diff(t, changes, nil))
	must(t, git.Run())
	equal(t, p.files(t), "a=new b=b")
}

func TestPathsChooseAndNoPathsChooseNothing(t *testing.T) {
	p := newProject(t)
	changes := p.changedBy(t, "echo new | tee a b sub/c")
	none := &agentbox.Selection{Paths: []string{}, Force: true}
	equal(t, diff(t, changes, none), "")
	must(t, changes.Apply(background, none))
	for _, bad := range []string{"absent", "", "a\x00"} {
		is(t, changes.Apply(background, only("b", bad)), agentbox.ErrPolicy)
	}
	ended, cancel := context.WithCancel(background)
	cancel()
	is(t, changes.Apply(ended, nil), context.Canceled)
	equal(t, p.files(t), untouched)

	must(t, changes.Apply(background, only("sub", p.path("b"))))
	equal(t, states(changes), "a=pending b=applied sub/c=applied")
}

func TestWhatIsRiskyIsHeldBack(t *testing.T) {
	p := newProject(t)
	changes := p.changedBy(t, "echo x >.envrc")
	must(t, changes.Apply(background, nil))
	equal(t, states(changes)+" "+changes.List()[0].Hazard, ".envrc=held runs_later")
	equal(t, p.files(t), untouched)
	must(t, changes.Apply(background, &agentbox.Selection{AllowRisky: true}))
	equal(t, p.files(t), ".envrc=x "+untouched)
}

func TestAConflictNamesTheChosenPaths(t *testing.T) {
	p := newProject(t)
	changes := p.changedBy(t, "echo new | tee a b sub/c")
	p.write(t, "a", "ours")
	p.write(t, "sub/c", "ours")
	for _, c := range []struct {
		selection *agentbox.Selection
		left      []string
	}{
		{only("b", "./sub/"), []string{"sub/c"}},
		{only(p.path("a")), []string{"a"}},
		{only("."), []string{"a", "sub/c"}},
		{&agentbox.Selection{}, []string{"a", "sub/c"}},
		{nil, []string{"a", "sub/c"}},
	} {
		err := changes.Apply(background, c.selection)
		var conflict *agentbox.ConflictError
		if !errors.As(err, &conflict) {
			t.Fatalf("got %v, want a *ConflictError", err)
		}
		same(t, conflict.Paths, c.left)
		is(t, err, agentbox.ErrFile, syscall.ESTALE)
		equal(t, failureIn(t, err).Step, "apply")
	}
	equal(t, states(changes), "a=conflict b=applied sub/c=conflict")
	must(t, changes.Apply(background, &agentbox.Selection{Paths: []string{"a"}, Force: true}))
	equal(t, p.files(t), "a=new b=new sub/c=ours")
}

func TestChangesTakeTurnsAndCanBeClosedMeanwhile(t *testing.T) {
	changes := newProject(t).changedBy(t, "echo new | tee a b sub/c")
	var warm, all sync.WaitGroup
	for _, name := range []string{"a", "b", "sub/c"} {
		one := only(name)
		want := []byte(diff(t, changes, one))
		warm.Add(1)
		all.Add(1)
		go func() {
			defer all.Done()
			for round := 0; ; round++ {
				if round == 100 {
					warm.Done()
				}
				patch, err := changes.Diff(background, one)
				if round >= 100 && errors.Is(err, agentbox.ErrClosed) {
					return
				}
				if err != nil || !bytes.Equal(patch, want) || len(changes.List()) != 3 {
					t.Errorf("got %q and %v, want %q", patch, err, want)
				}
			}
		}()
	}
	warm.Wait()
	must(t, changes.Close())
	all.Wait()
	is(t, changes.Apply(background, nil), agentbox.ErrClosed)
	equal(t, states(changes), "a=pending b=pending sub/c=pending")
}

func TestChangesNeedALiveSandboxWithACowMount(t *testing.T) {
	box := newBox(t, nil)
	is(t, errorOf(box.Changes(background)), agentbox.ErrPolicy)
	must(t, box.Close())
	is(t, errorOf(box.Changes(background)), agentbox.ErrClosed)
}

func TestASavedFolderIsOpenedAndDiscarded(t *testing.T) {
	p := newProject(t)
	options := p.options()
	options.Changes = filepath.Join(t.TempDir(), "out")
	must(t, errorOf(agentbox.Run(background, options, "sh", "-c", "echo new | tee a b")))

	is(t, errorOf(agentbox.OpenChanges(ended(), options.Changes)), context.Canceled)
	changes, err := agentbox.OpenChanges(background, options.Changes)
	must(t, err)
	must(t, changes.Apply(background, only("a")))
	open := countIn(t, "fd")
	must(t, changes.Close())
	if closed := countIn(t, "fd"); closed >= open {
		t.Errorf("Close left %d of %d descriptors", closed, open)
	}

	is(t, agentbox.DiscardChanges(ended(), options.Changes), context.Canceled)
	must(t, agentbox.DiscardChanges(background, options.Changes))
	equal(t, p.files(t), "a=new b=b sub/c=c")
	is(t, errorOf(agentbox.OpenChanges(background, options.Changes)), fs.ErrNotExist)
	is(t, agentbox.DiscardChanges(background, options.Changes), fs.ErrNotExist)
}

func TestEachOfAPoolsSandboxesHasItsOwnChanges(t *testing.T) {
	options := newProject(t).options()
	options.Hide, options.ReadOnly = []string{"b", "-absent"}, []string{"sub"}
	pool, err := agentbox.NewPool(background, options, &agentbox.PoolOptions{Size: 1})
	must(t, err)
	defer pool.Close()
	for _, name := range []string{"first", "second"} {
		box, err := pool.Acquire(background, nil)
		must(t, err)
		defer box.Close()
		equal(t, shell(t, box, "cat a b sub/c; touch "+name), "a\nc\n")
		is(t, box.WriteFile(background, "sub/c", nil), syscall.EROFS)
		equal(t, states(changesOf(t, box)), name+"=pending")
	}
}
