package agentbox

// #include <agentbox.h>
// #include <stdlib.h>
import "C"

import (
	"math"
	"os"
	"strings"
	"syscall"
	"unsafe"
)

// An arena converts arguments for one call. It keeps them in C memory, since cgo allows neither
// Go pointers inside a struct that is passed nor one that the library holds after the call.
type arena struct {
	blocks      []unsafe.Pointer
	descriptors []int
	err         error // the first value that C can't express
}

func (a *arena) keep(block unsafe.Pointer) unsafe.Pointer {
	a.blocks = append(a.blocks, block)
	return block
}

func (a *arena) free() {
	for _, block := range a.blocks {
		C.free(block)
	}
	for _, fd := range a.descriptors {
		syscall.Close(fd)
	}
	a.blocks, a.descriptors = nil, nil
}

// call makes the call that the arguments are for, unless one was refused, and then frees them.
func (a *arena) call(call func(*C.sandbox_error) C.int) error {
	defer a.free()
	if a.err != nil {
		return a.err
	}
	var failure C.sandbox_error
	return check(call(&failure), &failure)
}

func (a *arena) refuse(name, why string) {
	if a.err == nil {
		a.err = refuse(name, "%s %s", name, why)
	}
}

// text leaves the value out of its error, because it may be a secret.
func (a *arena) text(name, value string) *C.char {
	if strings.IndexByte(value, 0) >= 0 {
		a.refuse(name, "contains a NUL byte, which would cut it short")
	}
	return (*C.char)(a.keep(unsafe.Pointer(C.CString(value))))
}

func (a *arena) optionalText(name, value string) *C.char {
	if value == "" {
		return nil
	}
	return a.text(name, value)
}

// texts returns a list that ends with NULL.
func (a *arena) texts(name string, values []string) **C.char {
	list := allocate[*C.char](a, len(values)+1)
	for i, value := range values {
		list[i] = a.text(name, value)
	}
	return &list[0]
}

// optionalTexts keeps no list apart from an empty one, which may mean "none" rather than "any".
func (a *arena) optionalTexts(name string, values []string) **C.char {
	if values == nil {
		return nil
	}
	return a.texts(name, values)
}

func (a *arena) bytes(data []byte) unsafe.Pointer {
	if len(data) == 0 {
		return nil
	}
	return a.keep(C.CBytes(data))
}

// amount refuses a negative value, which as a C unsigned integer would mean "unlimited".
func (a *arena) amount(name string, value int64) C.uint64_t {
	if value < 0 {
		a.refuse(name, "is negative; for no limit, use agentbox.Unlimited")
	}
	if value == Unlimited {
		return C.SANDBOX_UNLIMITED
	}
	return C.uint64_t(value)
}

// small refuses a value that would wrap around into a valid one.
func (a *arena) small(name string, value int) C.uint32_t {
	if value < 0 || value > math.MaxInt32 {
		a.refuse(name, "is out of range")
	}
	return C.uint32_t(value)
}

// descriptor gives a duplicate, since file may be closed during the call, and to the library 0
// means none. File.Fd would make the caller's file blocking.
func (a *arena) descriptor(name string, file *os.File) C.uint64_t {
	if file == nil {
		return 0
	}
	var fd int
	var lacking error
	conn, err := file.SyscallConn()
	if err == nil {
		err = conn.Control(func(original uintptr) { fd, lacking = duplicate(int(original)) })
	}
	switch {
	case err != nil:
		a.refuse(name, "is a file that has been closed")
	case lacking != nil:
		a.err = firstError(a.err, shortage(name, lacking))
	default:
		a.descriptors = append(a.descriptors, fd)
	}
	return C.uint64_t(fd)
}

func duplicate(fd int) (int, error) {
	made, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_DUPFD_CLOEXEC, 3)
	if errno != 0 {
		return 0, errno
	}
	return int(made), nil
}

// allocate returns count zeroed elements. count is at least 1.
func allocate[T any](a *arena, count int) []T {
	var element T
	zeros := make([]byte, count*int(unsafe.Sizeof(element)))
	return unsafe.Slice((*T)(a.bytes(zeros)), count)
}
