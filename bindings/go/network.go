package agentbox

// #include <agentbox.h>
import "C"

// A Host is one that the guest may connect to, by TCP.
type Host struct {
	_ growable

	// Name is a name, "*.domain" for every name beneath that one, or an address such as "10.0.0.5"
	// or "[fd00::5]". It may end in ":PORT".
	Name string
	Port int // default: the one in Name, or else both 80 and 443
}

// A Refusal is a lookup or a connection that didn't go through.
type Refusal struct {
	_ growable

	Name string // or an address; chosen by the guest, with control characters escaped
	Port int    // 0 for a lookup

	// Cause is "not_listed", "not_public", "name_mismatch", "bad_protocol", "unreachable",
	// "max_connections" or "max_traffic".
	Cause string
}

func hostsToC(a *arena, hosts []Host) *C.sandbox_host {
	if len(hosts) == 0 {
		return nil
	}
	list := allocate[C.sandbox_host](a, len(hosts))
	for i, host := range hosts {
		list[i] = C.sandbox_host{
			size: C.sizeof_sandbox_host,
			name: a.text("allow_hosts", host.Name),
			port: C.uint64_t(host.Port),
		}
	}
	return &list[0]
}

func goHosts(first *C.sandbox_host, count C.size_t) (hosts []Host) {
	for _, host := range strided(first, count) {
		hosts = append(hosts, Host{Name: C.GoString(host.name), Port: int(host.port)})
	}
	return hosts
}

func goRefusals(list **C.sandbox_refusal) (refusals []Refusal) {
	for _, refusal := range untilNull(list) {
		refusals = append(refusals, Refusal{
			Name:  C.GoString(refusal.name),
			Port:  int(refusal.port),
			Cause: C.GoString(refusal.cause),
		})
	}
	return refusals
}
