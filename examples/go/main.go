// A "run Python" tool for an agent. It takes a model's code on stdin, and prints what the model
// needs to see: the output, how it ended, and the files that it made.
//
//	echo 'print(6 * 7)' | go run .
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"time"

	"agentbox.invalid/agentbox"
)

const (
	summaryLimit = 4000
	filesShown   = 20
)

// runPython returns an error only if the sandbox failed. Code that crashes, hangs or runs out of
// memory is an answer, which the model can act on.
func runPython(ctx context.Context, code []byte) (string, error) {
	box, err := agentbox.New(ctx, &agentbox.Options{
		Isolation:   agentbox.IsolationAuto, // so that it starts in a container too
		Memory:      256 << 20,
		ExecTimeout: 10 * time.Second,
		Explain:     true, // so that the model learns what was refused
	})
	if err != nil {
		return "", err
	}
	defer box.Close()

	// Unbuffered, so that what it printed before a timeout isn't lost.
	cmd := box.Command(ctx, "python3", "-u", "-")
	cmd.Input = code
	result, err := cmd.Exec()
	if err != nil {
		return "", err
	}
	return result.Summary(summaryLimit) + listFiles(ctx, box), nil
}

func listFiles(ctx context.Context, box *agentbox.Sandbox) (text string) {
	entries, err := box.ReadDir(ctx, ".")
	if err != nil {
		return fmt.Sprintf("\n[files unknown: %v]", err) // the code may have locked its own folder
	}
	for i, entry := range entries {
		if i == filesShown {
			return text + fmt.Sprintf("\n[and %d more]", len(entries)-i)
		}
		text += fmt.Sprintf("\n[made %q]", entry.Name()) // quoted: the guest chose the name
	}
	return text
}

func main() {
	code, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	answer, err := runPython(ctx, code)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer)
}
