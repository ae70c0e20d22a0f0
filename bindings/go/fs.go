package agentbox

import (
	"context"
	"io"
	"io/fs"
	"strings"
	"syscall"
)

// FS returns a read-only view of the guest's folder dir, for which "." is the workspace. The
// context covers every call on it. Links are followed as the guest would follow them: perhaps out
// of dir, but never out of the sandbox.
//
// The view implements fs.ReadFileFS, fs.ReadDirFS, fs.StatFS and fs.ReadLinkFS. Its files are
// streamed; they can seek, at the cost of reading up to the new offset. Test its errors with
// errors.Is, since os.IsNotExist doesn't look inside them.
func (s *Sandbox) FS(ctx context.Context, dir string) fs.FS {
	if dir == "" {
		dir = "."
	}
	return &view{box: s, ctx: ctx, dir: dir}
}

type view struct {
	box *Sandbox
	ctx context.Context
	dir string
}

// within makes a call on the guest's path for name, and reports failure as io/fs expects.
func within[T any](v *view, op, name string, call func(context.Context, string) (T, error)) (T, error) {
	if !fs.ValidPath(name) || strings.IndexByte(name, 0) >= 0 {
		var none T
		return none, v.pathError(op, name, fs.ErrInvalid)
	}
	value, err := call(v.ctx, v.dir+"/"+name)
	return value, v.pathError(op, name, err)
}

func (v *view) pathError(op, name string, err error) error {
	if err == nil || err == io.EOF {
		return err
	}
	err = v.box.mark(err)
	if fileErrno(err) != 0 {
		err = terseError{err.(*Error)}
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// A terseError leaves out the message, whose step and path a PathError has already given.
type terseError struct{ failure *Error }

func (e terseError) Error() string { return e.failure.Errno.Error() + e.failure.suffix() }
func (e terseError) Unwrap() error { return e.failure }

func (v *view) Stat(name string) (fs.FileInfo, error) {
	return within(v, "stat", name, v.box.Stat)
}

func (v *view) Lstat(name string) (fs.FileInfo, error) {
	return within(v, "lstat", name, v.box.Lstat)
}

func (v *view) ReadLink(name string) (string, error) {
	return within(v, "readlink", name, v.box.ReadLink)
}

func (v *view) ReadFile(name string) ([]byte, error) {
	return within(v, "read", name, func(ctx context.Context, path string) ([]byte, error) {
		return v.box.ReadFile(ctx, path)
	})
}

func (v *view) ReadDir(name string) ([]fs.DirEntry, error) {
	return within(v, "readdir", name, func(ctx context.Context, path string) ([]fs.DirEntry, error) {
		return v.box.ReadDir(ctx, path)
	})
}

func (v *view) Open(name string) (fs.File, error) {
	info, err := within(v, "open", name, v.box.Stat)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &viewDir{view: v, name: name, info: info}, nil
	}
	file := &viewFile{view: v, name: name, info: info}
	if err := file.rewind(); err != nil {
		return nil, err
	}
	return file, nil
}

type viewFile struct {
	view     *view
	name     string
	info     fs.FileInfo
	reader   io.ReadCloser
	position int64 // of reader
	offset   int64 // where the next Read starts
	closed   bool
}

func (f *viewFile) rewind() error {
	reader, err := within(f.view, "open", f.name, func(ctx context.Context, path string) (io.ReadCloser, error) {
		return f.view.box.Open(ctx, path)
	})
	if err != nil {
		return err
	}
	if f.reader != nil {
		f.reader.Close()
	}
	f.reader, f.position = reader, 0
	return nil
}

func (f *viewFile) Read(buffer []byte) (int, error) {
	if f.closed {
		return 0, f.view.pathError("read", f.name, fs.ErrClosed)
	}
	if f.offset < f.position {
		if err := f.rewind(); err != nil {
			return 0, err
		}
	}
	if f.offset > f.position {
		skipped, err := io.CopyN(io.Discard, f.reader, f.offset-f.position)
		f.position += skipped
		if err != nil {
			return 0, f.view.pathError("read", f.name, err)
		}
	}
	n, err := f.reader.Read(buffer)
	f.position += int64(n)
	f.offset = f.position
	return n, f.view.pathError("read", f.name, err)
}

func (f *viewFile) Seek(offset int64, whence int) (int64, error) {
	origins := [...]int64{io.SeekStart: 0, io.SeekCurrent: f.offset, io.SeekEnd: f.info.Size()}
	if whence < 0 || whence >= len(origins) || origins[whence]+offset < 0 {
		return 0, f.view.pathError("seek", f.name, fs.ErrInvalid)
	}
	f.offset = origins[whence] + offset
	return f.offset, nil
}

func (f *viewFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f *viewFile) Close() error {
	f.closed = true
	return f.reader.Close()
}

type viewDir struct {
	view   *view
	name   string
	info   fs.FileInfo
	listed bool
	unread []fs.DirEntry
}

func (d *viewDir) ReadDir(count int) ([]fs.DirEntry, error) {
	if !d.listed {
		entries, err := d.view.ReadDir(d.name)
		if err != nil {
			return nil, err
		}
		d.listed, d.unread = true, entries
	}
	if count > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(d.unread) {
		count = len(d.unread)
	}
	entries := d.unread[:count:count]
	d.unread = d.unread[count:]
	return entries, nil
}

func (d *viewDir) Read([]byte) (int, error) {
	return 0, d.view.pathError("read", d.name, syscall.EISDIR)
}

func (d *viewDir) Stat() (fs.FileInfo, error) { return d.info, nil }
func (d *viewDir) Close() error               { return nil }
