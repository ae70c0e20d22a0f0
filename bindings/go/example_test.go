package agentbox_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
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

func ExampleOptions_Set() {
	var options agentbox.Options
	fmt.Println(options.Set("memory", "512m"), options.Memory)
	fmt.Println(errors.Is(options.Set("memory", "512"), agentbox.ErrPolicy))
	// Output:
	// <nil> 536870912
	// true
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
