package agentbox_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"agentbox.invalid/agentbox"
)

func TestWritingAndReading(t *testing.T) {
	box := newBox(t, nil)
	stamp := time.Unix(1e9, 5)
	must(t, box.WriteFile(background, "a/b", []byte("one\x00")))
	must(t, box.WriteFile(background, "a/b", []byte("two"),
		agentbox.WithAppend(), agentbox.WithMode(0o750), agentbox.WithModTime(stamp)))
	equal(t, shell(t, box, "cat /workspace/a/b"), "one\x00two")

	info, err := box.Stat(background, "a/b")
	must(t, err)
	equal(t, fmt.Sprint(info.Name(), " ", info.Size(), info.Mode(), info.ModTime().Equal(stamp)), "b 7 -rwxr-x--- true")

	data, err := box.ReadFile(background, "a/b", agentbox.WithMaxSize(7))
	must(t, err)
	equal(t, string(data), "one\x00two")
	is(t, errorOf(box.ReadFile(background, "a/b", agentbox.WithMaxSize(6))), syscall.EFBIG)

	must(t, box.WriteFile(background, "a/b", nil, agentbox.WithModTime(time.Unix(0, 0))))
	equal(t, shell(t, box, "stat -c '%s %Y' a/b"), "0 0\n")
}

func TestFoldersAndLinks(t *testing.T) {
	box := newBox(t, nil)
	is(t, box.Mkdir(background, "d/e"), fs.ErrNotExist)
	must(t, box.MkdirAll(background, "d/e", agentbox.WithMode(0o700)))
	must(t, box.Mkdir(background, "d/old"))
	is(t, box.Mkdir(background, "d/old"), fs.ErrExist)
	must(t, box.Rename(background, "d/old", "d/new"))
	must(t, box.Symlink(background, "e", "d/link"))
	shell(t, box, "mkfifo d/pipe; chmod +t d/new")

	entries, err := box.ReadDir(background, "d")
	must(t, err)
	equal(t, fmt.Sprint(entries), "[d e/ L link d new/ p pipe]")
	for name, want := range map[string]fs.FileMode{"d/link": fs.ModeDir | 0o700, "d/new": fs.ModeDir | fs.ModeSticky | 0o755} {
		info, err := box.Stat(background, name)
		must(t, err)
		equal(t, info.Mode(), want)
	}
	target, err := box.ReadLink(background, "d/link")
	must(t, err)
	equal(t, target, "e")
	is(t, errorOf(box.ReadLink(background, "d/e")), syscall.EINVAL)

	is(t, box.Remove(background, "d"), syscall.ENOTEMPTY)
	must(t, box.Remove(background, "d/e"))
	must(t, box.RemoveAll(background, "d"))
	must(t, box.RemoveAll(background, "d"))
	is(t, box.Remove(background, "d"), fs.ErrNotExist, agentbox.ErrFile)
}

func TestFileCallsHaveTheGuestsRights(t *testing.T) {
	box := newBox(t, nil)
	shell(t, box, "echo x > file")
	must(t, errorOf(box.ReadFile(background, "file")))
	shell(t, box, "chmod 0 file")
	is(t, errorOf(box.ReadFile(background, "file")), fs.ErrPermission)
	is(t, errorOf(box.Open(background, "file")), fs.ErrPermission)
	is(t, errorOf(box.Open(background, "missing")), fs.ErrNotExist)
	is(t, errorOf(box.Open(background, ".")), syscall.EISDIR)
}

func TestStreamingAFileTooLargeForReadFile(t *testing.T) {
	const blocks = 26
	box, block := newBox(t, nil), pattern(4<<20)
	writer, err := box.Create(background, "large")
	must(t, err)
	for i := 0; i < blocks; i++ {
		must(t, errorOf(writer.Write(block)))
	}
	must(t, writer.Close())
	is(t, errorOf(writer.Write(block)), fs.ErrClosed)
	is(t, errorOf(box.ReadFile(background, "large")), syscall.EFBIG)

	reader, err := box.Open(background, "large")
	must(t, err)
	got := make([]byte, len(block))
	for i := 0; i < blocks; i++ {
		must(t, errorOf(io.ReadFull(reader, got)))
		equal(t, bytes.Equal(got, block), true)
	}
	equal(t, errorOf(reader.Read(got)), io.EOF)
	must(t, reader.Close())
	is(t, errorOf(reader.Read(got)), fs.ErrClosed)
}

func TestAStreamedWriteSaysWhyItFailed(t *testing.T) {
	box := newBox(t, &agentbox.Options{ScratchSize: 1 << 20})
	writer, err := box.Create(background, "full")
	must(t, err)
	is(t, errorOf(writer.Write(make([]byte, 8<<20))), syscall.ENOSPC)
	is(t, writer.Close(), syscall.ENOSPC)

	writer, err = box.Create(background, ".")
	must(t, err)
	is(t, writer.Close(), syscall.EISDIR)
}

func TestCloseCutsATransferShortWithAnError(t *testing.T) {
	box := newBox(t, nil)
	shell(t, box, "truncate -s 50M sparse")
	reader, err := box.Open(background, "sparse")
	must(t, err)
	defer reader.Close()
	must(t, box.Close())
	is(t, errorOf(io.Copy(io.Discard, reader)), agentbox.ErrClosed)
}

func TestClosingAReaderEarlyLeavesTheNextCallUnharmed(t *testing.T) {
	box := newBox(t, nil)
	shell(t, box, "echo hello > small; truncate -s 50M large")
	for i := 0; i < 200; i++ {
		for _, name := range []string{"small", "large"} {
			reader, err := box.Open(background, name)
			must(t, err)
			must(t, reader.Close())
			must(t, errorOf(box.Stat(background, name)))
		}
	}
}

func TestFS(t *testing.T) {
	box := newBox(t, nil)
	shell(t, box, "mkdir -p d/empty; echo hello > a; seq 20 > d/b; : > d/none; printf x > d/one; ln -s a link")
	view := box.FS(background, ".")
	must(t, fstest.TestFS(view, "a", "d/b", "d/empty", "d/none", "d/one", "link"))

	data, err := fs.ReadFile(box.FS(background, "/workspace/d"), "one")
	must(t, err)
	equal(t, string(data), "x")
	is(t, errorOf(box.FS(background, "d").Open("../a")), fs.ErrInvalid)
	is(t, errorOf(view.Open("a\x00")), fs.ErrInvalid)

	err = errorOf(view.Open("missing"))
	is(t, err, fs.ErrNotExist, syscall.ENOENT)
	equal(t, err.Error(), "open missing: no such file or directory")
}

func TestCopy(t *testing.T) {
	box, source, back := newBox(t, nil), t.TempDir(), filepath.Join(t.TempDir(), "back")
	must(t, os.Mkdir(filepath.Join(source, "d"), 0o755))
	must(t, os.WriteFile(filepath.Join(source, "d", "f"), []byte("hello"), 0o644))

	copied, err := box.CopyIn(background, source, "tree", nil)
	must(t, err)
	same(t, copied, agentbox.Copied{Files: 3, Bytes: 5})
	shell(t, box, "echo ' again' >> tree/d/f; mkfifo tree/pipe")

	is(t, errorOf(box.CopyOut(background, "tree", back, &agentbox.CopyOptions{Timeout: time.Nanosecond})), syscall.ETIMEDOUT)
	for _, options := range []agentbox.CopyOptions{{MaxSize: 11}, {MaxFiles: 2}} {
		options := options
		is(t, errorOf(box.CopyOut(background, "tree", back, &options)), syscall.EFBIG)
	}
	copied, err = box.CopyOut(background, "tree", back, &agentbox.CopyOptions{MaxSize: 12})
	must(t, err)
	same(t, copied, agentbox.Copied{Files: 3, Bytes: 12, Skipped: 1})
	data, err := os.ReadFile(filepath.Join(back, "d", "f"))
	must(t, err)
	equal(t, string(data), "hello again\n")

	is(t, errorOf(box.CopyIn(background, filepath.Join(source, "missing"), "x", nil)), fs.ErrNotExist)
}

func TestFileOptionsThatWouldBeIgnoredAreRefused(t *testing.T) {
	box := newBox(t, nil)
	for i, option := range []agentbox.FileOption{
		agentbox.WithMode(0), agentbox.WithMaxSize(1), agentbox.WithModTime(time.Unix(1<<34, 0)),
	} {
		if err := box.WriteFile(background, "f", nil, option); !errors.Is(err, agentbox.ErrPolicy) {
			t.Errorf("option %d: got %v", i, err)
		}
	}
}
