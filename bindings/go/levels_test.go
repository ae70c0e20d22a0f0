package agentbox_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"agentbox.invalid/agentbox"
)

func TestTheLevelInForceAndItsLayers(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		info := newBox(t, &agentbox.Options{Isolation: level, Require: agentbox.LayerNotRoot}).Info()
		equal(t, info.Isolation, level)
		equal(t, info.Isolation.String(), path.Base(t.Name()))
		equal(t, info.Layers.Has(agentbox.LayerNotRoot), true)
		equal(t, info.Layers.Has(agentbox.LayerOwnProc), level == agentbox.IsolationNamespaces)
	})
}

func TestAutoTakesTheStrongestLevel(t *testing.T) {
	box := newBox(t, &agentbox.Options{Isolation: agentbox.IsolationAuto})
	equal(t, box.Info().Isolation, agentbox.IsolationNamespaces)
}

func TestEachSandboxKnowsItsWorkspace(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		options := &agentbox.Options{Isolation: level}
		for _, box := range []*agentbox.Sandbox{newBox(t, options), newBox(t, options)} {
			workspace := box.Info().Workspace
			equal(t, shell(t, box, "pwd"), workspace+"\n")
			must(t, box.WriteFile(background, path.Join(workspace, "file"), []byte("x")))
			for _, folder := range []string{".", workspace} {
				data, err := fs.ReadFile(box.FS(background, folder), "file")
				must(t, err)
				equal(t, string(data), "x")
			}
		}
	})
}

func TestGuestPathLeadsToTheHostsFile(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		host := t.TempDir()
		box := newBox(t, &agentbox.Options{Isolation: level, Mounts: []agentbox.Mount{{Spec: host + ":rw"}}})
		guest, err := box.GuestPath(filepath.Join(host, "new"))
		must(t, err)
		must(t, box.WriteFile(background, guest, nil))
		must(t, errorOf(os.Stat(filepath.Join(host, "new"))))

		is(t, errorOf(box.GuestPath(filepath.Dir(host))), agentbox.ErrFile, fs.ErrNotExist)
		is(t, errorOf(box.GuestPath("")), agentbox.ErrPolicy)
		must(t, box.Close())
		is(t, errorOf(box.GuestPath(host)), agentbox.ErrClosed)
	})
}

func TestGuestPathFollowsARemappedMount(t *testing.T) {
	host := t.TempDir()
	box := newBox(t, &agentbox.Options{Mounts: []agentbox.Mount{{Host: host, Guest: "/data"}}})
	guest, err := box.GuestPath(filepath.Join(host, "file"))
	must(t, err)
	equal(t, guest, "/data/file")
}

func TestWhatTheLandlockLevelLacksIsUnavailable(t *testing.T) {
	needLandlock(t)
	options := &agentbox.Options{Isolation: agentbox.IsolationLandlock}
	box := newBox(t, options)
	is(t, errorOf(box.Dial(background, 8000)), agentbox.ErrUnavailable)
	shell(t, box, "true")

	options.Mounts = []agentbox.Mount{{Host: t.TempDir(), Guest: "/data"}}
	is(t, errorOf(agentbox.New(background, options)), agentbox.ErrUnavailable)
}

func TestExplainNamesTheRefusedCalls(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		for _, explain := range []bool{true, false} {
			options := &agentbox.Options{Isolation: level, Explain: explain}
			result, err := agentbox.Run(background, options, "python3", "-c", "import os; os.chroot('.')")
			must(t, err)
			equal(t, result.ExitCode, 1)
			equal(t, slices.Contains(result.RefusedCalls, "chroot"), explain)
			equal(t, result.RefusedCalls == nil, !explain)
		}
	})
}

func TestEachLevelIsSetByItsName(t *testing.T) {
	for name, level := range map[string]agentbox.Isolation{
		"gvisor": agentbox.IsolationGVisor, "microvm": agentbox.IsolationMicroVM,
		"emulated": agentbox.IsolationEmulated, "wasm": agentbox.IsolationWasm,
	} {
		var options agentbox.Options
		must(t, options.Set("isolation", name))
		equal(t, options.Isolation, level)
		equal(t, level.String(), name)
	}
	equal(t, agentbox.LayerOwnKernel.String(), "own_kernel")
}
