package agentbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentbox.invalid/agentbox"
)

func ExampleRun() {
	result, err := agentbox.Run(context.Background(), nil, "sh", "-c", "echo $((6 * 7))")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", result.Stdout)
	// Output: 42
}

func ExampleSandbox_Exec() {
	ctx := context.Background()
	box, err := agentbox.New(ctx, &agentbox.Options{Memory: 128 << 20, ExecTimeout: 100 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	result, err := box.Exec(ctx, "sleep", "20")
	fmt.Println(result.Reason, result.ExitCode, err)
	// Output: timeout 124 <nil>
}

func ExampleResult_Summary() {
	result, err := agentbox.Run(context.Background(), nil, "sh", "-c", "echo half done; echo oops >&2; exit 3")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Summary(0))
	// Output:
	// half done
	// [stderr]
	// oops
	// [exited with status 3]
}

func ExampleOptions() {
	options := &agentbox.Options{
		Env:    []string{"MODE=test", "LANG"}, // sets one, unsets the other
		Mounts: []agentbox.Mount{{Host: "/usr/share", Guest: "/data", Mode: agentbox.MountReadOnly}},
		Cwd:    "/data",
	}
	if err := options.Set("memory", "1.5g"); err != nil {
		log.Fatal(err)
	}
	result, err := agentbox.Run(context.Background(), options, "sh", "-c", "echo $MODE $PWD")
	fmt.Printf("%s%d %v", result.Stdout, options.Memory, err)
	// Output:
	// test /data
	// 1610612736 <nil>
}

func ExampleLoadPolicy() {
	options, err := agentbox.LoadPolicy("testdata/agent.policy")
	if err != nil {
		log.Fatal(err) // names the file and the line
	}
	options.Env = append(options.Env, "MODE=test")
	fmt.Println(options.ExecTimeout, options.SpawnTimeout, options.Env)
	// Output: 10s 10s [TZ=UTC MODE=test]
}

func ExampleSandbox_Done() {
	box, err := agentbox.New(context.Background(), &agentbox.Options{Lifetime: time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	<-box.Done()
	fmt.Println(errors.Is(box.Err(), agentbox.ErrBudget)) // true: its Lifetime is over
	// Output: true
}

func ExampleCmd() {
	ctx := context.Background()
	box, err := agentbox.New(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	cmd := box.Command(ctx, "sh", "-c", "sort; exit 2")
	cmd.Stdin, cmd.Stdout = strings.NewReader("pear\napple\n"), os.Stdout
	var exit *agentbox.ExitError
	if errors.As(cmd.Run(), &exit) {
		fmt.Println(exit.ExitCode())
	}
	// Output:
	// apple
	// pear
	// 2
}

func ExampleError() {
	ctx := context.Background()
	box, err := agentbox.New(ctx, &agentbox.Options{Labels: map[string]string{"user": "u1"}})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	_, err = box.ReadFile(ctx, "missing")
	var failure *agentbox.Error
	if errors.As(err, &failure) {
		fmt.Println(failure.Labels["user"], failure.SandboxID == box.ID(), errors.Is(err, fs.ErrNotExist))
	}
	// Output: u1 true true
}

func ExampleSandbox_FS() {
	ctx := context.Background()
	box, err := agentbox.New(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	if _, err := box.Shell(ctx, "mkdir out && touch out/a.png out/b.png out/log"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(fs.Glob(box.FS(ctx, "out"), "*.png"))
	// Output: [a.png b.png] <nil>
}

func ExampleSandbox_RunCode() {
	ctx := context.Background()
	box, err := agentbox.New(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()

	for _, source := range []string{"x = 21", "x * 2", "x / 0"} {
		cell, err := box.RunCode(ctx, source, nil)
		switch {
		case err != nil:
			log.Fatal(err)
		case cell.Raised != nil:
			fmt.Println(cell.Raised.Name)
		case cell.HasValue:
			fmt.Println(cell.Text)
		}
	}
	// Output:
	// 42
	// ZeroDivisionError
}

func ExampleTool() {
	ctx := context.Background()
	price := func(_ context.Context, args, _ json.RawMessage) (any, error) {
		var items []string
		if err := json.Unmarshal(args, &items); err != nil || len(items) != 1 {
			return nil, errors.New("price takes the name of one item")
		}
		return map[string]int{"pear": 3}[items[0]], nil
	}
	_, err := agentbox.RunCode(ctx, nil, `print(14 * price("pear"))`, &agentbox.CodeOptions{
		Tools:  map[string]agentbox.Tool{"price": price},
		Stdout: os.Stdout,
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 42
}

func ExamplePool() {
	ctx := context.Background()
	pool, err := agentbox.NewPool(ctx, nil, &agentbox.PoolOptions{Size: 2, Preload: []string{"json"}})
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	lease := &agentbox.Lease{Files: map[string][]byte{"data.json": []byte("[20, 22]")}}
	cell, err := pool.RunCode(ctx, lease, "import json; sum(json.load(open('data.json')))", nil)
	fmt.Println(cell.Text, err)
	// Output: 42 <nil>
}

func ExampleChanges() {
	ctx := context.Background()
	project, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(project)

	box, err := agentbox.New(ctx, &agentbox.Options{
		Mounts: []agentbox.Mount{{Host: project, Guest: "/workspace", Mode: agentbox.MountCopyOnWrite}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()
	if _, err := box.Shell(ctx, "touch notes.md junk.tmp"); err != nil {
		log.Fatal(err)
	}

	changes, err := box.Changes(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer changes.Close()
	chosen := []string{} // not nil, which would take every change
	for _, change := range changes.List() {
		if !change.IsDir() && strings.HasSuffix(change.Path, ".md") {
			chosen = append(chosen, change.Path)
		}
	}
	err = changes.Apply(ctx, &agentbox.Selection{Paths: chosen})
	applied, _ := fs.Glob(os.DirFS(project), "*")
	fmt.Println(applied, err)
	// Output: [notes.md] <nil>
}

func ExampleStore() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	data, state := filepath.Join(folder, "data"), filepath.Join(folder, "state")

	options := &agentbox.Options{Tenant: "acme", DataFolder: data, StateFolder: state, Volumes: []string{"notes"}}
	if _, err := agentbox.Run(ctx, options, "touch", "kept"); err != nil {
		log.Fatal(err)
	}
	store := agentbox.Store{Tenant: "acme", DataFolder: data, StateFolder: state}
	spent, err := store.ResetTenant()
	fmt.Println(spent.Execs, err, store.RemoveVolume(ctx, "notes")) // 1 <nil> <nil>
	// Output: 1 <nil> <nil>
}
