package agentbox_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"agentbox.invalid/agentbox"
)

func serve(t *testing.T, body string) (url string, host agentbox.Host) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL, agentbox.Host{Name: "127.0.0.1", Port: server.Listener.Addr().(*net.TCPAddr).Port}
}

func fetch(t *testing.T, box *agentbox.Sandbox, url string) agentbox.Result {
	t.Helper()
	const script = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode(), end='')"
	result, err := box.Exec(background, "python3", "-c", script, url)
	must(t, err)
	return result
}

func TestAllowHosts(t *testing.T) {
	byPort, host := serve(t, "first")
	byName, _ := serve(t, "second")
	unlisted, _ := serve(t, "third")
	box := newBox(t, &agentbox.Options{AllowHosts: []agentbox.Host{host, {Name: strings.TrimPrefix(byName, "http://")}}})

	allowed := fetch(t, box, byPort)
	equal(t, string(allowed.Stdout), "first")
	equal(t, len(allowed.RefusedHosts), 0)
	equal(t, string(fetch(t, box, byName).Stdout), "second")
	equal(t, fetch(t, box, unlisted).OK, false)
	equal(t, fetch(t, newBox(t, nil), byPort).OK, false)

	refused := fetch(t, box, "http://unlisted.test")
	same(t, refused.RefusedHosts, []agentbox.Refusal{{Name: "unlisted.test", Cause: "not_listed"}})
	contains(t, refused.Summary(0), "allow_hosts")
}

func TestNetworkCaps(t *testing.T) {
	url, host := serve(t, strings.Repeat("x", 100_000))
	for cause, options := range map[string]*agentbox.Options{
		"max_connections": {MaxConnections: 1},
		"max_traffic":     {MaxTraffic: 150_000},
	} {
		options.AllowHosts = []agentbox.Host{host}
		box := newBox(t, options)
		equal(t, len(fetch(t, box, url).Stdout), 100_000)
		same(t, fetch(t, box, url).RefusedHosts, []agentbox.Refusal{{Name: host.Name, Port: host.Port, Cause: cause}})
	}
}

func TestUpstreamProxy(t *testing.T) {
	asked := make(chan string, 8)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host
		w.WriteHeader(http.StatusForbidden)
	}))
	defer upstream.Close()
	box := newBox(t, &agentbox.Options{
		AllowHosts: []agentbox.Host{{Name: "service.test"}}, UpstreamProxy: upstream.URL, UpstreamResolves: true,
	})
	same(t, fetch(t, box, "http://service.test").RefusedHosts,
		[]agentbox.Refusal{{Name: "service.test", Port: 80, Cause: "unreachable"}})
	if len(asked) == 0 {
		t.Fatal("the upstream proxy wasn't asked")
	}
	equal(t, <-asked, "CONNECT service.test:80")
}

func TestTraceNetworkReachesTheLibrary(t *testing.T) {
	log := newRecorder()
	err := errorOf(agentbox.Run(background, &agentbox.Options{TraceNetwork: true, AuditLogger: log.logger}, "true"))
	var failure *agentbox.Error
	if errors.Is(err, agentbox.ErrUnavailable) && errors.As(err, &failure) {
		equal(t, failure.Step, "trace_network")
		return
	}
	must(t, err)
	same(t, log.field(t, "create", "policy", "trace_network"), true)
}
