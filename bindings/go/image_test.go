package agentbox_test

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

const quickImage, slowImage = "registry.invalid/quick:1", "registry.invalid/slow:1"

var greeting = strings.Repeat("hello\n", 1000)

func tarOf(t *testing.T, files map[string]string) string {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for name, data := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}))
		must(t, errorOf(archive.Write([]byte(data))))
	}
	must(t, archive.Close())
	return out.String()
}

// tinyImage returns an OCI archive, whose image has /greeting and /other.
func tinyImage(t *testing.T) string {
	t.Helper()
	files := map[string]string{"oci-layout": `{"imageLayoutVersion": "1.0.0"}`}
	blob := func(kind, data string) string {
		digest := sha256.Sum256([]byte(data))
		files[fmt.Sprintf("blobs/sha256/%x", digest)] = data
		return fmt.Sprintf(`{"mediaType": "application/vnd.oci.image.%s", "digest": "sha256:%x", "size": %d}`, kind, digest, len(data))
	}
	layer := tarOf(t, map[string]string{"greeting": greeting, "other": ""})
	config := fmt.Sprintf(`{"os": "linux", "architecture": %q, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		runtime.GOARCH, sha256.Sum256([]byte(layer)))
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "config": %s, "layers": [%s]}`, blob("config.v1+json", config), blob("layer.v1.tar", layer))
	files["index.json"] = fmt.Sprintf(`{"schemaVersion": 2, "manifests": [%s]}`, blob("manifest.v1+json", manifest))
	return tarOf(t, files)
}

// A fakeSkopeo is the only program on PATH, so that no test can reach a registry. It gives the tiny
// image, and for slowImage it waits to be released.
type fakeSkopeo struct {
	folder, archive   string
	started, released *os.File
}

func newSkopeo(t *testing.T) *fakeSkopeo {
	t.Helper()
	folder := realTempDir(t)
	t.Setenv("PATH", folder)
	fifo := func(name string) *os.File {
		must(t, syscall.Mkfifo(filepath.Join(folder, name), 0o600))
		file, err := os.OpenFile(filepath.Join(folder, name), os.O_RDWR, 0)
		must(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	s := &fakeSkopeo{folder, filepath.Join(folder, "image.tar"), fifo("started"), fifo("release")}
	must(t, os.WriteFile(s.archive, []byte(tinyImage(t)), 0o644))
	must(t, os.WriteFile(filepath.Join(folder, "skopeo"), []byte(`#!/bin/sh
		cd "${0%/*}" && echo "Copying with $*"
		case "$*" in *slow*) { echo >started; read -r line; } <release;; esac
		exec /bin/tar -xf image.tar -C /proc/self/fd/3`), 0o755))
	return s
}

func (s *fakeSkopeo) awaitStart(t *testing.T) {
	t.Helper()
	must(t, s.started.SetReadDeadline(time.Now().Add(20*time.Second)))
	must(t, errorOf(s.started.Read(make([]byte, 1))))
}

func (s *fakeSkopeo) release() { _, _ = s.released.WriteString("\n") }

func hasGreeting(t *testing.T, box *agentbox.Sandbox) {
	t.Helper()
	data, err := box.ReadFile(background, "/greeting")
	must(t, err)
	equal(t, string(data), greeting)
}

func in(data string) agentbox.Store { return agentbox.Store{DataFolder: data} }

func storedImages(t *testing.T, data string) []agentbox.Image {
	t.Helper()
	images, err := in(data).ListImages()
	must(t, err)
	return images
}

func TestAnImageIsImportedUsedAndRemoved(t *testing.T) {
	skopeo, data := newSkopeo(t), newDataFolder(t)
	image, err := in(data).ImportImage(background, skopeo.archive, &agentbox.ImageOptions{Name: "tiny.invalid/a:1"})
	must(t, err)
	equal(t, fmt.Sprintf("%s %.7s %d", image.Name, image.ID, image.Size), "tiny.invalid/a:1 sha256: 6000")
	equal(t, time.Since(image.Stored).Abs() < time.Minute, true)
	must(t, errorOf(os.Stat(filepath.Join(image.Path, "greeting"))))
	same(t, storedImages(t, data), []agentbox.Image{image})

	options := &agentbox.Options{Image: image.Name, DataFolder: data}
	box := newBox(t, options)
	is(t, in(data).RemoveImage(ended(), image.ID), context.Canceled)
	must(t, in(data).RemoveImage(background, image.ID))
	equal(t, len(storedImages(t, data)), 0)
	hasGreeting(t, box)
	is(t, in(data).RemoveImage(background, image.Name), fs.ErrNotExist)

	options.Python = "/usr/bin/python3"
	is(t, errorOf(agentbox.New(background, options)), agentbox.ErrPolicy)
}

func TestPullNeverTakesOnlyWhatIsStored(t *testing.T) {
	newSkopeo(t)
	options := &agentbox.Options{Image: quickImage, DataFolder: newDataFolder(t), Pull: agentbox.PullNever}
	failureIn(t, errorOf(agentbox.New(background, options)))
	equal(t, len(storedImages(t, options.DataFolder)), 0)
	must(t, errorOf(in(options.DataFolder).PullImage(background, quickImage, nil)))
	hasGreeting(t, newBox(t, options))
}

func TestAPoolPullsItsImage(t *testing.T) {
	newSkopeo(t)
	pool, err := agentbox.NewPool(background, &agentbox.Options{Image: quickImage, DataFolder: newDataFolder(t)}, nil)
	must(t, err)
	defer pool.Close()
	box, err := pool.Acquire(background, nil)
	must(t, err)
	defer box.Close()
	hasGreeting(t, box)
}

func TestAPullTakesItsOptions(t *testing.T) {
	skopeo, data := newSkopeo(t), newDataFolder(t)
	for _, insecure := range []bool{false, true} {
		var progress strings.Builder
		image, err := in(data).PullImage(background, quickImage, &agentbox.ImageOptions{Insecure: insecure, Progress: &progress})
		must(t, err)
		equal(t, image.Name, quickImage)
		contains(t, progress.String(), "Copying with")
		equal(t, strings.Contains(progress.String(), "tls-verify=false"), insecure)
	}
	// Only progress that comes during the pull lets this one end.
	options := &agentbox.ImageOptions{Timeout: 20 * time.Second, Progress: onWrite(skopeo.release)}
	must(t, errorOf(in(data).PullImage(background, slowImage, options)))

	must(t, os.Remove(filepath.Join(skopeo.folder, "skopeo")))
	is(t, errorOf(in(data).PullImage(background, quickImage, options)), agentbox.ErrUnavailable)
	is(t, errorOf(in(data).PullImage(background, "a\x00", options)), agentbox.ErrPolicy)
}

func TestAnImagesLimits(t *testing.T) {
	skopeo, data := newSkopeo(t), newDataFolder(t)
	for name, value := range map[string]string{"max_size": "4k", "max_files": "1"} {
		options := agentbox.ImageOptions{}
		must(t, options.Set(name, value))
		contains(t, failureIn(t, errorOf(in(data).ImportImage(background, skopeo.archive, &options))).Message, name)
	}
	options := &agentbox.ImageOptions{Timeout: 50 * time.Millisecond}
	is(t, errorOf(in(data).PullImage(background, slowImage, options)), syscall.ETIMEDOUT)

	// The next pull takes its turn only once the deadline has ended this one in the library too.
	ctx, cancel := context.WithTimeout(background, 50*time.Millisecond)
	defer cancel()
	options.Timeout = 0
	is(t, errorOf(in(data).PullImage(ctx, slowImage, options)), context.DeadlineExceeded)
	options.Timeout = 20 * time.Second
	options.Progress = onText(func(text string) {
		if strings.Contains(text, "Copying") {
			skopeo.release()
		}
	})
	must(t, errorOf(in(data).PullImage(background, slowImage, options)))
}

type onText func(string)

func (notify onText) Write(data []byte) (int, error) {
	notify(string(data))
	return len(data), nil
}

func TestImageOptionsAreSetFromText(t *testing.T) {
	var got agentbox.ImageOptions
	for _, setting := range strings.Fields("insecure=yes name=a max_size=1g max_files=unlimited timeout=2m") {
		name, value, _ := strings.Cut(setting, "=")
		must(t, got.Set(name, value))
	}
	for name, value := range map[string]string{"name": "a\x00", "max_size": "0", "progress_fd": "2", "colour": "red"} {
		is(t, got.Set(name, value), agentbox.ErrPolicy)
	}
	same(t, got, agentbox.ImageOptions{
		Name: "a", MaxSize: 1 << 30, MaxFiles: agentbox.Unlimited, Timeout: 2 * time.Minute, Insecure: true,
	})
}

func TestACancelledPullReturnsAtOnce(t *testing.T) {
	skopeo, data := newSkopeo(t), newDataFolder(t)
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	options := &agentbox.ImageOptions{Name: "a.invalid/first:1", Timeout: 20 * time.Second, Progress: onWrite(cancel)}
	is(t, errorOf(in(data).PullImage(ctx, slowImage, options)), context.Canceled)
	skopeo.awaitStart(t)
	equal(t, len(storedImages(t, data)), 0)

	skopeo.release()
	skopeo.release()
	must(t, errorOf(in(data).PullImage(background, slowImage, &agentbox.ImageOptions{}))) // after the first
	equal(t, len(storedImages(t, data)), 2)
}

func TestAWaitForAnImageHoldsUpNoOtherAndCanBeCancelled(t *testing.T) {
	skopeo, data := newSkopeo(t), newDataFolder(t)
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	const crowd = 12
	failures := make(chan error, crowd)
	for i := 0; i < crowd; i++ {
		go func(pooled bool) {
			if options := (&agentbox.Options{Image: slowImage, DataFolder: data}); pooled {
				failures <- errorOf(agentbox.NewPool(ctx, options, &agentbox.PoolOptions{Size: 1}))
			} else {
				failures <- errorOf(agentbox.New(ctx, options))
			}
		}(i%2 == 0)
	}
	skopeo.awaitStart(t)
	patient, giveUp := context.WithTimeout(background, 20*time.Second)
	defer giveUp()
	for _, options := range []*agentbox.Options{nil, {Image: quickImage, DataFolder: data}} {
		box, err := agentbox.New(patient, options)
		must(t, err)
		must(t, box.Close())
	}
	cancel()
	for i := 0; i < crowd; i++ {
		err := <-failures
		is(t, err, context.Canceled)
		failureIn(t, err)
	}
	skopeo.release()
	agentbox.AwaitAbandonedCreations(t)
	equal(t, len(storedImages(t, data)), 2)
}

func TestASandboxThatWasGivenUpIsEnded(t *testing.T) {
	skopeo, data := newSkopeo(t), newDataFolder(t)
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	var records bytes.Buffer
	options := &agentbox.Options{Image: slowImage, DataFolder: data, AuditLogger: slog.New(slog.NewTextHandler(&records, nil))}
	failure := make(chan error)
	go func() { failure <- errorOf(agentbox.New(ctx, options)) }()
	skopeo.awaitStart(t)
	cancel()
	is(t, <-failure, context.Canceled)
	*options = agentbox.Options{} // The race detector would see any later use.
	skopeo.release()
	agentbox.AwaitAbandonedCreations(t)
	if text := records.String(); !strings.Contains(text, "msg=error") && !strings.Contains(text, "msg=destroy") {
		t.Errorf("the records have no end: %s", text)
	}
}
