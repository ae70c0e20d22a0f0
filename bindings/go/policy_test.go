package agentbox_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func writePolicy(t *testing.T, lines ...string) string {
	t.Helper()
	path := filepath.Join(realTempDir(t), "agent.policy")
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644))
	return path
}

func TestLoadPolicyFillsEachOption(t *testing.T) {
	path := writePolicy(t, strings.Fields(`memory=1g cpus=0.5 pids=9 open-files=64 scratch_size=1m
		tmp_size=unlimited lifetime=1m exec_timeout=2s timeout=3s cpu_time=4s max_output=1k cwd=sub
		isolation=auto require=seccomp,not_root cgroup_parent=/a python=/b explain=yes
		env=A=1 unset-env=LANG mount=/usr/share mount=out:/out:rw
		allow-host=a.test allow-host=*.b.test:8443 max_connections=5 trace_network=yes audit=log
		label=user=u0 label=user=u1 label=query=a=b tenant=acme tenant_cpu_budget=1m state_folder=/d
		allow-imports=math,re block_imports=@system restrict_builtins=yes
		mount=/usr/lib:/cow:cow hide=.env hide=-.npmrc read-only=.git volume=v:/v changes=/e image=a:1 data-folder=/f`)...)
	got, err := agentbox.LoadPolicy(path)
	must(t, err)
	want := &agentbox.Options{
		Memory: 1 << 30, CPUs: 0.5, Pids: 9, OpenFiles: 64, ScratchSize: 1 << 20,
		TmpSize: agentbox.Unlimited, Lifetime: time.Minute, ExecTimeout: 2 * time.Second,
		SpawnTimeout: 3 * time.Second, CPUTime: 4 * time.Second, MaxOutput: 1024, Cwd: "sub",
		Isolation: agentbox.IsolationAuto, Require: agentbox.LayerSeccomp | agentbox.LayerNotRoot,
		CgroupParent: "/a", Python: "/b", Explain: true, Env: []string{"A=1", "LANG"},
		Mounts: []agentbox.Mount{
			{Host: "/usr/share", Guest: "/usr/share"},
			{Host: filepath.Join(filepath.Dir(path), "out"), Guest: "/out", Mode: agentbox.MountReadWrite},
			{Host: "/usr/lib", Guest: "/cow", Mode: agentbox.MountCopyOnWrite},
		},
		AllowHosts:     []agentbox.Host{{Name: "a.test"}, {Name: "*.b.test:8443"}},
		MaxConnections: 5, TraceNetwork: true, Audit: filepath.Join(filepath.Dir(path), "log"),
		Labels: map[string]string{"user": "u1", "query": "a=b"},
		Tenant: "acme", TenantCPUBudget: time.Minute, StateFolder: "/d",
		AllowImports: []string{"math", "re"}, BlockImports: []string{"@system"}, RestrictBuiltins: true,
		Hide: []string{".env", "-.npmrc"}, ReadOnly: []string{".git"}, Volumes: []string{"v:/v"},
		Changes: "/e", Image: "a:1", DataFolder: "/f",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	got, err = agentbox.LoadPolicy(writePolicy(t, "# nothing"))
	if err != nil || !reflect.DeepEqual(got, &agentbox.Options{}) {
		t.Errorf("an empty policy gave %+v and %v", got, err)
	}
}

func TestAPolicyCanBeOverridden(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		options, err := agentbox.LoadPolicy(writePolicy(t, "isolation = "+level.String(),
			"open_files = 40", "max_output = 1", "env = A=file", "env = B=file", "cwd = /usr"))
		must(t, err)
		options.MaxOutput = 100
		options.Env = append(options.Env, "B=own")
		box := newBox(t, options)
		equal(t, box.Info().Isolation, level)
		equal(t, shell(t, box, "echo $(ulimit -n) $A $B $PWD"), "40 file own /usr\n")
		equal(t, value(t, box, "import os; os.getcwd()"), "'/usr'")

		cmd := box.Command(background, "pwd")
		cmd.Cwd = "."
		output, err := cmd.Output()
		must(t, err)
		equal(t, string(output), box.Info().Workspace+"\n")
	})
}

func TestAPolicysTimeoutIsTheDefaultOfCommands(t *testing.T) {
	options, err := agentbox.LoadPolicy(writePolicy(t, "timeout = 50ms"))
	must(t, err)
	box := newBox(t, options)
	contains(t, exitError(t, box.Command(background, "sleep", "20").Run()).Message, "0.05s")

	started, longer := box.Command(background, "sleep", "20"), box.Command(background, "sleep", "0.1")
	longer.Timeout = agentbox.Unlimited
	must(t, started.Start())
	must(t, longer.Start())
	equal(t, exitError(t, started.Wait()).Reason, agentbox.ReasonTimeout)
	must(t, longer.Wait())
}

func TestAMistakeInAPolicyIsNamed(t *testing.T) {
	path := writePolicy(t, "# limits", "memroy = 1g")
	err := errorOf(agentbox.LoadPolicy(path))
	is(t, err, agentbox.ErrPolicy)
	contains(t, err.Error(), path+":2:")
	contains(t, err.Error(), "memory")
	is(t, errorOf(agentbox.LoadPolicy(path+".missing")), agentbox.ErrPolicy, fs.ErrNotExist)
}
