package agentbox_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func TestSetFillsEachOption(t *testing.T) {
	var got agentbox.Options
	for _, setting := range strings.Fields(`memory=512m cpus=500m pids=9 open_files=64
		scratch_size=1.5g tmp_size=unlimited lifetime=unlimited exec_timeout=2m cpu_time=300ms
		max_output=1Ki explain=yes isolation=auto require=seccomp require=landlock,rlimits
		cgroup_parent=/a python=/b max_connections=5 max_traffic=1m upstream_proxy=env
		upstream_resolves=yes trace_network=yes audit=/c tenant=acme tenant_memory=2g tenant_cpus=1.5
		tenant_pids=70 tenant_sandboxes=3 tenant_cpu_weight=200 tenant_memory_reservation=8m
		tenant_cpu_budget=3m tenant_exec_budget=unlimited state_folder=/d
		spawn_timeout=5s cwd=sub restrict_builtins=yes pull=never
		changes=/e image=a:1 data_folder=/f workspace_link=/g`) {
		name, value, _ := strings.Cut(setting, "=")
		must(t, got.Set(name, value))
	}
	want := agentbox.Options{
		Memory: 512 << 20, CPUs: 0.5, Pids: 9, OpenFiles: 64, ScratchSize: 3 << 29,
		TmpSize: agentbox.Unlimited, Lifetime: agentbox.Unlimited, ExecTimeout: 2 * time.Minute,
		CPUTime: 300 * time.Millisecond, MaxOutput: 1024, Isolation: agentbox.IsolationAuto,
		Require:      agentbox.LayerSeccomp | agentbox.LayerLandlock | agentbox.LayerRlimits,
		CgroupParent: "/a", Python: "/b", Explain: true,
		MaxConnections: 5, MaxTraffic: 1 << 20, UpstreamProxy: "env", UpstreamResolves: true,
		TraceNetwork: true, Audit: "/c", Tenant: "acme", TenantMemory: 2 << 30, TenantCPUs: 1.5,
		TenantPids: 70, TenantSandboxes: 3, TenantCPUWeight: 200, TenantMemoryReservation: 8 << 20,
		TenantCPUBudget: 3 * time.Minute, TenantExecBudget: agentbox.Unlimited, StateFolder: "/d",
		SpawnTimeout: 5 * time.Second, Cwd: "sub", RestrictBuiltins: true, Pull: agentbox.PullNever,
		Changes: "/e", Image: "a:1", DataFolder: "/f", WorkspaceLink: "/g",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	for _, setting := range []string{"memory=512", "memory=0", "memory=lots", "timeout=1s", "colour=red", "audit_fd=3"} {
		name, value, _ := strings.Cut(setting, "=")
		is(t, got.Set(name, value), agentbox.ErrPolicy)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("a refused setting changed the options to %+v", got)
	}
	for name, field := range map[string]*bool{
		"explain": &got.Explain, "upstream_resolves": &got.UpstreamResolves, "trace_network": &got.TraceNetwork,
		"restrict_builtins": &got.RestrictBuiltins,
	} {
		equal(t, *field, true)
		must(t, got.Set(name, "no"))
		equal(t, *field, false)
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for step, options := range map[string]agentbox.Options{
		"memory":     {Memory: 512},
		"pids":       {Pids: -1},
		"max_output": {MaxOutput: -1},
		"cpus":       {CPUs: -1},
		"lifetime":   {Lifetime: -time.Second},
		"isolation":  {Isolation: 99},
		"pull":       {Pull: 99},
		"require":    {Require: 1 << 60},
		"env":        {Env: []string{"=x"}},
		"mount":      {Mounts: []agentbox.Mount{{Spec: "/usr:relative"}}},

		"allow_hosts": {AllowHosts: []agentbox.Host{{Name: "127.0.0.1", Port: 1<<32 + 80}}},
		"max_traffic": {MaxTraffic: -1},
		"labels":      {Labels: map[string]string{"a=b": "c"}},
		"tenant":      {TenantExecBudget: 1},

		"allow_imports": {AllowImports: []string{"a-b"}},
		"block_imports": {BlockImports: []string{"@nothing"}},
	} {
		options := options
		var failure *agentbox.Error
		if err := errorOf(agentbox.New(background, &options)); !errors.As(err, &failure) {
			t.Fatalf("%s: got %v, want an *Error", step, err)
		}
		is(t, failure, agentbox.ErrPolicy)
		equal(t, failure.Step, step)
	}
}

func TestUnlimitedFitsEveryType(t *testing.T) {
	box := newBox(t, &agentbox.Options{
		CPUs: agentbox.Unlimited, MaxOutput: agentbox.Unlimited, ExecTimeout: agentbox.Unlimited,
	})
	equal(t, len(shell(t, box, "head -c 9000000 /dev/zero")), 9000000)
	equal(t, len(shell(t, newBox(t, nil), "head -c 9000000 /dev/zero")), 8<<20)
}

func TestNULsAreRefused(t *testing.T) {
	const bad = "a\x00secret"
	box := newBox(t, nil)
	withEnv, withCwd := box.Command(background, "true"), box.Command(background, "true")
	withEnv.Env, withCwd.Cwd = []string{"A=" + bad}, bad
	for i, err := range []error{
		errorOf(agentbox.New(background, &agentbox.Options{Env: []string{bad}})),
		errorOf(agentbox.New(background, &agentbox.Options{Python: bad})),
		errorOf(agentbox.New(background, &agentbox.Options{Mounts: []agentbox.Mount{{Host: bad}}})),
		errorOf(agentbox.New(background, &agentbox.Options{AllowHosts: []agentbox.Host{{Name: bad}}})),
		errorOf(agentbox.New(background, &agentbox.Options{UpstreamProxy: bad})),
		errorOf(agentbox.Store{Tenant: bad, StateFolder: t.TempDir()}.ResetTenant()),
		new(agentbox.Options).Set("python", bad),
		box.Command(background, "true").Set("cwd", bad),
		errorOf(box.Exec(background, "echo", bad)),
		withEnv.Run(),
		withCwd.Run(),
		box.WriteFile(background, bad, nil),
		errorOf(box.GuestPath(bad)),
		errorOf(agentbox.LoadPolicy(bad)),
		errorOf(agentbox.Doctor(background, &agentbox.Options{Python: bad})),
		box.Symlink(background, bad, "link"),
		errorOf(box.CopyIn(background, bad, "in", nil)),
	} {
		if !errors.Is(err, agentbox.ErrPolicy) || !strings.Contains(err.Error(), "NUL") || strings.Contains(err.Error(), "secret") {
			t.Errorf("case %d: got %v", i, err)
		}
	}
	equal(t, shell(t, box, `ls; printf 'a\0b'`), "a\x00b")
}

func TestEnvironment(t *testing.T) {
	t.Setenv("CANARY", "host")
	box := newBox(t, &agentbox.Options{Env: []string{"A=box", "B=box", "LANG"}})
	cmd := box.Command(background, "sh", "-c", `echo "$A $B ${LANG-unset} ${CANARY-unset}"`)
	cmd.Env = []string{"B=command"}
	output, err := cmd.Output()
	must(t, err)
	equal(t, string(output), "box command unset unset\n")
}

func TestMounts(t *testing.T) {
	host := t.TempDir()
	must(t, os.WriteFile(filepath.Join(host, "canary"), []byte("seen"), 0o644))
	box := newBox(t, &agentbox.Options{Mounts: []agentbox.Mount{
		{Spec: host + ":/ro"},
		{Host: host, Guest: "/rw", Mode: agentbox.MountReadWrite},
	}})
	equal(t, shell(t, box, "cat /ro/canary"), "seen")
	is(t, errorOf(box.Stat(background, filepath.Join(host, "canary"))), fs.ErrNotExist)

	is(t, box.WriteFile(background, "/ro/new", nil), agentbox.ErrFile)
	is(t, errorOf(os.Stat(filepath.Join(host, "new"))), fs.ErrNotExist)
	must(t, box.WriteFile(background, "/rw/new", nil))
	must(t, errorOf(os.Stat(filepath.Join(host, "new"))))

	missing := &agentbox.Options{Mounts: []agentbox.Mount{{Host: filepath.Join(host, "missing")}}}
	is(t, errorOf(agentbox.New(background, missing)), agentbox.ErrPolicy, fs.ErrNotExist)
}

func TestPythonOption(t *testing.T) { atEachLevel(t, testPythonOption) }

func testPythonOption(t *testing.T, level agentbox.Isolation) {
	venv := filepath.Join(t.TempDir(), "venv")
	makeVenv(t, venv)
	const script = "import sys; print(sys.prefix)"
	with, err := agentbox.Run(background, &agentbox.Options{Isolation: level, Python: venv}, "python3", "-c", script)
	must(t, err)
	equal(t, string(with.Stdout), venv+"\n")

	without, err := agentbox.Run(background, nil, "python3", "-c", script)
	must(t, err)
	equal(t, strings.Contains(string(without.Stdout), venv), false)
}

func makeVenv(t *testing.T, folder string) {
	t.Helper()
	if output, err := exec.Command("python3", "-m", "venv", "--without-pip", folder).CombinedOutput(); err != nil {
		t.Fatalf("this test needs python3 with venv: %v\n%s", err, output)
	}
}

func TestInfoAndRequire(t *testing.T) {
	always := agentbox.LayerNamespaces | agentbox.LayerSeccomp
	info := newBox(t, &agentbox.Options{Require: always}).Info()
	equal(t, info.Workspace, "/workspace")
	equal(t, info.Layers.Has(always), true)
	equal(t, info.Layers.Has(agentbox.LayerLandlock), info.LandlockABI > 0)
	equal(t, (always | 1<<62).String(), "namespaces,seccomp,0x4000000000000000")

	// Memory is bounded by exactly one of these.
	both := agentbox.LayerCgroupMemory | agentbox.LayerWatchdog
	equal(t, info.Layers&both != 0 && !info.Layers.Has(both), true)
	is(t, errorOf(agentbox.New(background, &agentbox.Options{Require: both})), agentbox.ErrUnavailable)
}

func TestOptionsInForce(t *testing.T) {
	box := newBox(t, &agentbox.Options{MaxOutput: 1000, WorkspaceLink: "/home/user"})
	equal(t, box.Info().MaxOutput, 1000)
	equal(t, box.Info().ExecTimeout, 30*time.Second)
	equal(t, box.Info().SpawnTimeout, agentbox.Unlimited)
	equal(t, box.Info().CPUTime, agentbox.Unlimited)
	target, err := box.ReadLink(background, "/home/user")
	must(t, err)
	equal(t, target, "/workspace")
}
