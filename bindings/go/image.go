package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"io"
	"os"
	"time"
)

// An Image is a stored image, under one of its names.
type Image struct {
	_ growable

	Name   string
	ID     string    // "sha256:..."
	Path   string    // of its files on the host
	Size   int64     // of its files together
	Stored time.Time // when it was pulled or imported
}

// ImageOptions describe a pull or an import. Zero in any field means its default, and [Unlimited]
// lifts a limit.
type ImageOptions struct {
	_ growable

	Name     string        // to store it under; default: the reference, or the name that it carries
	MaxSize  int64         // 16 GiB, unpacked
	MaxFiles int64         // 2,000,000
	Timeout  time.Duration // an hour, unless the context has a deadline
	Insecure bool          // a pull may use plain HTTP, or any certificate

	// Progress gets lines of text, on the caller's goroutine. Lines are dropped if it falls far
	// behind, and once a Write has failed.
	Progress io.Writer
}

// Set is like [Options.Set], for every field but Progress.
func (o *ImageOptions) Set(name, value string) error {
	var a arena
	cName, cValue := a.text("an option's name", name), a.text(name, value)
	parsed, next := C.sandbox_image_options{size: C.sizeof_sandbox_image_options, insecure: flag(o.Insecure)}, *o
	err := a.call(func(failure *C.sandbox_error) C.int {
		status := C.sandbox_image_options_set(&parsed, cName, cValue, failure)
		next.merge(&parsed) // here, since its strings are the arena's
		return status
	})
	if err != nil {
		return err
	}
	if parsed.progress_fd != 0 {
		return refuse("progress_fd", "progress_fd can't be set from text; set Progress")
	}
	*o = next
	return nil
}

func (o *ImageOptions) merge(parsed *C.sandbox_image_options) {
	overrideText(&o.Name, parsed.name)
	override(&o.MaxSize, goAmount(parsed.max_size))
	override(&o.MaxFiles, goAmount(parsed.max_files))
	override(&o.Timeout, goDuration(parsed.timeout))
	o.Insecure = parsed.insecure != 0
}

func (o *ImageOptions) toC(ctx context.Context, a *arena, progress *os.File) *C.sandbox_image_options {
	limit := timeout(ctx, o.Timeout, 0)
	if limit != seconds(o.Timeout) {
		limit = max(limit, seconds(time.Millisecond)) // The library refuses less, and a deadline is no mistake.
	}
	return &C.sandbox_image_options{
		size:        C.sizeof_sandbox_image_options,
		name:        a.optionalText("name", o.Name),
		max_size:    a.amount("max_size", o.MaxSize),
		max_files:   a.amount("max_files", o.MaxFiles),
		timeout:     limit,
		progress_fd: a.descriptor("progress", progress),
		insecure:    flag(o.Insecure),
	}
}

// PullImage stores an image from a registry, through skopeo. options may be nil.
//
// A pull is one blocking call of the library, and holds a thread. The context's deadline ends it.
// After a cancellation PullImage returns, and the pull goes on until it is done or times out.
func (s Store) PullImage(ctx context.Context, reference string, options *ImageOptions) (Image, error) {
	return s.bringIn(ctx, reference, options,
		func(store *C.sandbox_store, from *C.char, how *C.sandbox_image_options, image **C.sandbox_catalog, failure *C.sandbox_error) C.int {
			return C.sandbox_image_pull(store, from, how, image, failure)
		})
}

// ImportImage is like [Store.PullImage], for an OCI layout or an archive.
func (s Store) ImportImage(ctx context.Context, path string, options *ImageOptions) (Image, error) {
	return s.bringIn(ctx, path, options,
		func(store *C.sandbox_store, from *C.char, how *C.sandbox_image_options, image **C.sandbox_catalog, failure *C.sandbox_error) C.int {
			return C.sandbox_image_import(store, from, how, image, failure)
		})
}

func (s Store) bringIn(ctx context.Context, from string, options *ImageOptions,
	call func(*C.sandbox_store, *C.char, *C.sandbox_image_options, **C.sandbox_catalog, *C.sandbox_error) C.int) (Image, error) {
	if options == nil {
		options = &ImageOptions{}
	}
	if err := contextError(ctx); err != nil {
		return Image{}, origin{}.mark(err)
	}
	source, entrance, err := os.Pipe()
	if err != nil {
		return Image{}, shortage("progress", err)
	}
	var a arena
	store, cFrom, how := s.toC(&a), a.text("image", from), options.toC(ctx, &a, entrance)
	entrance.Close() // The arena's copy ends the pipe when the call is over.

	var images []Image
	failed := make(chan error, 1)
	go func() {
		var err error
		images, err = readCatalog(&a, goImage, func(image **C.sandbox_catalog, failure *C.sandbox_error) C.int {
			return call(store, cFrom, how, image, failure)
		})
		failed <- err
	}()
	showProgress(ctx, options.Progress, source)
	select {
	case err := <-failed:
		if err != nil {
			return Image{}, blameContext(ctx, err)
		}
		return images[0], nil
	case <-ctx.Done():
		return Image{}, origin{}.mark(ctx.Err())
	}
}

// showProgress closes source, after which the library drops its lines.
func showProgress(ctx context.Context, to io.Writer, source *os.File) {
	defer source.Close()
	if to != nil {
		defer context.AfterFunc(ctx, func() { source.Close() })()
		// Plain reads and writes, since a splice wouldn't notice the close.
		_, _ = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{source})
	}
}

// ListImages returns the stored images, by name.
func (s Store) ListImages() ([]Image, error) {
	var a arena
	store := s.toC(&a)
	return readCatalog(&a, goImage, func(catalog **C.sandbox_catalog, failure *C.sandbox_error) C.int {
		return C.sandbox_image_list(store, catalog, failure)
	})
}

// RemoveImage takes a name or an id. A sandbox that has the image keeps its files until it ends. If
// it isn't stored, the error matches fs.ErrNotExist.
//
// It holds a thread, and the end of ctx is noticed only before the removal begins.
func (s Store) RemoveImage(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var a arena
	store, cName := s.toC(&a), a.text("image", name)
	return a.call(func(failure *C.sandbox_error) C.int { return C.sandbox_image_remove(store, cName, failure) })
}

func goImage(stored *C.sandbox_stored) Image {
	return Image{
		Name:   C.GoString(stored.name),
		ID:     C.GoString(stored.id),
		Path:   C.GoString(stored.path),
		Size:   goAmount(stored.size),
		Stored: time.Unix(0, int64(stored.stored_ns)),
	}
}
