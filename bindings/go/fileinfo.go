package agentbox

// #include <agentbox.h>
import "C"

import (
	"io/fs"
	"syscall"
	"time"
)

type fileInfo struct {
	name, target string
	size         int64
	mode         fs.FileMode
	modTime      time.Time
}

func newFileInfo(name string, entry *C.sandbox_entry) *fileInfo {
	return &fileInfo{
		name:    name,
		target:  C.GoString(entry.target),
		size:    goAmount(entry.size),
		mode:    fileMode(uint32(entry.mode)),
		modTime: time.Unix(0, int64(entry.mtime_ns)),
	}
}

func (f *fileInfo) Name() string       { return f.name }
func (f *fileInfo) Size() int64        { return f.size }
func (f *fileInfo) Mode() fs.FileMode  { return f.mode }
func (f *fileInfo) ModTime() time.Time { return f.modTime }
func (f *fileInfo) IsDir() bool        { return f.mode.IsDir() }
func (f *fileInfo) Sys() any           { return nil }
func (f *fileInfo) String() string     { return fs.FormatFileInfo(f) }

var fileTypes = map[uint32]fs.FileMode{
	syscall.S_IFREG:  0,
	syscall.S_IFDIR:  fs.ModeDir,
	syscall.S_IFLNK:  fs.ModeSymlink,
	syscall.S_IFIFO:  fs.ModeNamedPipe,
	syscall.S_IFSOCK: fs.ModeSocket,
	syscall.S_IFBLK:  fs.ModeDevice,
	syscall.S_IFCHR:  fs.ModeDevice | fs.ModeCharDevice,
}

var specialBits = map[uint32]fs.FileMode{
	syscall.S_ISUID: fs.ModeSetuid,
	syscall.S_ISGID: fs.ModeSetgid,
	syscall.S_ISVTX: fs.ModeSticky,
}

func fileMode(bits uint32) fs.FileMode {
	mode, known := fileTypes[bits&syscall.S_IFMT]
	if !known {
		mode = fs.ModeIrregular
	}
	for bit, flag := range specialBits {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode | fs.FileMode(bits).Perm()
}
