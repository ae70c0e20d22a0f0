package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"syscall"
	"time"
)

// Info describes how a sandbox was built.
type Info struct {
	_ growable

	ID            string    // 16 hexadecimal digits, as in audit records and errors
	Isolation     Isolation // the level in force, so never IsolationAuto
	Layers        Layers    // in force
	LandlockABI   int       // 0 without Landlock
	CgroupVersion int       // 1, 2, or 0 without cgroups
	Workspace     string    // where relative paths start; it varies with the level

	// These options, with their defaults filled in.
	ExecTimeout, SpawnTimeout, CPUTime time.Duration
	MaxOutput                          int64
}

// Info returns what is fixed about the sandbox. It works after Close too.
func (s *Sandbox) Info() Info { return s.info }

// ID is short for Info().ID.
func (s *Sandbox) ID() string { return s.info.ID }

func (s *Sandbox) readInfo(handle *C.sandbox, failure *C.sandbox_error) C.int {
	info := C.sandbox_info{size: C.sizeof_sandbox_info}
	status := C.sandbox_get_info(handle, &info, failure)
	s.info = Info{
		ID:            C.GoString(info.id),
		Isolation:     Isolation(info.isolation),
		Layers:        Layers(info.layers),
		LandlockABI:   int(info.landlock_abi),
		CgroupVersion: int(info.cgroup_version),
		Workspace:     C.GoString(info.workspace),
		ExecTimeout:   goDuration(info.exec_timeout),
		SpawnTimeout:  goDuration(info.spawn_timeout),
		CPUTime:       goDuration(info.cpu_time),
		MaxOutput:     goAmount(info.max_output),
	}
	s.origin.id = s.info.ID
	return status
}

// GuestPath returns the path at which the guest sees hostPath, which need not exist yet. If it lies
// in none of the mounts, the error matches fs.ErrNotExist.
func (s *Sandbox) GuestPath(hostPath string) (string, error) {
	var a arena
	defer a.free()
	host := a.text("guest_path", hostPath)
	if a.err != nil {
		return "", s.mark(a.err)
	}
	var path [syscall.PathMax]C.char
	err := s.use(func(handle *C.sandbox, failure *C.sandbox_error) C.int {
		return C.sandbox_guest_path(handle, host, &path[0], C.size_t(len(path)), failure)
	})
	if err != nil {
		return "", err
	}
	return C.GoString(&path[0]), nil
}

// Usage is what a sandbox has consumed.
type Usage struct {
	_ growable

	Age        time.Duration // since creation
	CPUTime    time.Duration // of all commands so far
	Memory     int64         // now; under a cgroup it includes file cache
	PeakMemory int64         // since creation
	Scratch    int64         // bytes in scratch files
	Pids       int64         // the guest's processes and threads
}

// Usage measures the sandbox from outside. It never waits on the guest.
func (s *Sandbox) Usage(ctx context.Context) (Usage, error) {
	usage := C.sandbox_usage{size: C.sizeof_sandbox_usage}
	err := s.send(ctx, func(handle *C.sandbox, failure *C.sandbox_error) C.int {
		return C.sandbox_get_usage(handle, &usage, failure)
	})
	return Usage{
		Age:        goDuration(usage.age),
		CPUTime:    goDuration(usage.cpu_time),
		Memory:     goAmount(usage.memory),
		PeakMemory: goAmount(usage.peak_memory),
		Scratch:    goAmount(usage.scratch),
		Pids:       goAmount(usage.pids),
	}, err
}
