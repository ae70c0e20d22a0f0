package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"io/fs"
	"path"
	"syscall"
	"unsafe"
)

// ReadFile returns the contents of a regular file.
//
// Like all file calls it acts inside the sandbox, with the guest's view and rights. A relative
// path starts at the workspace. Without a deadline in the context, the call may take 30 seconds.
func (s *Sandbox) ReadFile(ctx context.Context, name string, options ...FileOption) (data []byte, err error) {
	err = s.call(ctx, request{action: C.SANDBOX_ACTION_READ, path: name}, options, func(reply *C.sandbox_reply) {
		data = goBytes(reply.data, reply.length)
	})
	return data, err
}

// WriteFile writes a regular file, and makes its missing parents.
func (s *Sandbox) WriteFile(ctx context.Context, name string, data []byte, options ...FileOption) error {
	return s.call(ctx, request{action: C.SANDBOX_ACTION_WRITE, path: name, data: data}, options, nil)
}

// Mkdir makes a folder.
func (s *Sandbox) Mkdir(ctx context.Context, name string, options ...FileOption) error {
	return s.call(ctx, request{action: C.SANDBOX_ACTION_MKDIR, path: name}, options, nil)
}

// MkdirAll makes a folder and its parents, unless they exist.
func (s *Sandbox) MkdirAll(ctx context.Context, name string, options ...FileOption) error {
	return s.call(ctx, request{action: C.SANDBOX_ACTION_MKDIR, flags: C.SANDBOX_REQUEST_RECURSIVE, path: name}, options, nil)
}

// Remove removes a file or an empty folder.
func (s *Sandbox) Remove(ctx context.Context, name string) error {
	return s.call(ctx, request{action: C.SANDBOX_ACTION_REMOVE, path: name}, nil, nil)
}

// RemoveAll removes a file or a tree. As in package os, it is no error if there is none.
func (s *Sandbox) RemoveAll(ctx context.Context, name string) error {
	err := s.call(ctx, request{action: C.SANDBOX_ACTION_REMOVE, flags: C.SANDBOX_REQUEST_RECURSIVE, path: name}, nil, nil)
	if fileErrno(err) == syscall.ENOENT {
		return nil
	}
	return err
}

// Rename moves oldName to newName.
func (s *Sandbox) Rename(ctx context.Context, oldName, newName string) error {
	return s.call(ctx, request{action: C.SANDBOX_ACTION_RENAME, path: oldName, target: newName}, nil, nil)
}

// Symlink makes name a symbolic link to target. The arguments are in the order of os.Symlink.
func (s *Sandbox) Symlink(ctx context.Context, target, name string) error {
	return s.call(ctx, request{action: C.SANDBOX_ACTION_SYMLINK, path: name, target: target}, nil, nil)
}

// Stat describes a file, following links.
func (s *Sandbox) Stat(ctx context.Context, name string) (fs.FileInfo, error) {
	return s.stat(ctx, name, 0)
}

// Lstat describes a file, or a link itself.
func (s *Sandbox) Lstat(ctx context.Context, name string) (fs.FileInfo, error) {
	return s.stat(ctx, name, C.SANDBOX_REQUEST_NOFOLLOW)
}

// ReadLink returns where a symbolic link points.
func (s *Sandbox) ReadLink(ctx context.Context, name string) (string, error) {
	info, err := s.Lstat(ctx, name)
	if err != nil {
		return "", err
	}
	if info.Mode().Type() != fs.ModeSymlink {
		return "", s.mark(&Error{Kind: ErrFile, Errno: syscall.EINVAL, Step: "readlink", Message: "readlink: not a symbolic link"})
	}
	return info.(*fileInfo).target, nil
}

// ReadDir lists a folder, sorted by name. Links are not followed. The guest chose the names, and
// they may hold any byte but NUL and '/'.
func (s *Sandbox) ReadDir(ctx context.Context, name string, options ...FileOption) (list []fs.DirEntry, err error) {
	err = s.call(ctx, request{action: C.SANDBOX_ACTION_LIST, path: name}, options, func(reply *C.sandbox_reply) {
		for _, entry := range unsafe.Slice(reply.entries, reply.count) {
			list = append(list, fs.FileInfoToDirEntry(newFileInfo(C.GoString(entry.name), entry)))
		}
	})
	return list, err
}

func (s *Sandbox) stat(ctx context.Context, name string, flags C.uint32_t) (info fs.FileInfo, err error) {
	err = s.call(ctx, request{action: C.SANDBOX_ACTION_STAT, flags: flags, path: name}, nil, func(reply *C.sandbox_reply) {
		info = newFileInfo(path.Base(name), *reply.entries)
	})
	return info, err
}

// fileErrno returns the errno with which the guest's kernel refused a request, or 0.
func fileErrno(err error) syscall.Errno {
	if failure, ok := err.(*Error); ok && failure.Kind == ErrFile {
		return failure.Errno
	}
	return 0
}
