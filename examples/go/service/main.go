// One request of a service with many tenants. The guest may reach one host, it spends its tenant's
// budget, and all that it does goes to the service's logger.
//
//	go run ./service
package main

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"agentbox.invalid/agentbox"
)

const script = `
import sys, urllib.request
for url in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(url).read().decode())
    except OSError:
        print("no way to", url)
`

func serveRequest(ctx context.Context, api *httptest.Server, stateFolder string) error {
	result, err := agentbox.Run(ctx, &agentbox.Options{
		AllowHosts:      []agentbox.Host{{Name: api.Listener.Addr().String()}},
		AuditLogger:     slog.New(slog.NewJSONHandler(os.Stderr, nil)),
		Labels:          map[string]string{"user": "u1"},
		Tenant:          "acme",
		TenantCPUBudget: time.Minute,
		StateFolder:     stateFolder,
	}, "python3", "-c", script, api.URL, "http://unlisted.test")
	if err != nil {
		return err
	}
	fmt.Printf("%s", result.Stdout)
	for _, refusal := range result.RefusedHosts {
		fmt.Printf("refused %s: %s\n", refusal.Name, refusal.Cause)
	}

	usage, err := agentbox.Store{Tenant: "acme", StateFolder: stateFolder}.TenantUsage()
	if err != nil {
		return err
	}
	fmt.Printf("acme has run %d command, in %v of CPU time\n", usage.Execs, usage.CPUTime)
	return nil
}

func run() error {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "hello from the host")
	}))
	defer api.Close()

	// A real service keeps this folder, so that budgets outlast the process.
	stateFolder, err := os.MkdirTemp("", "agentbox-example")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stateFolder)
	return serveRequest(context.Background(), api, stateFolder)
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
