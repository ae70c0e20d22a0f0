package agentbox

import (
	"context"
	"sync"
)

// A gate queues goroutines before a call that blocks while a helper process catches up. Without
// it, each caller in a burst would wait inside C, on a thread of its own.
type gate chan struct{}

func (g gate) pass(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case g <- struct{}{}:
		defer func() { <-g }()
		return call()
	case <-ctx.Done():
		return ctx.Err()
	}
}

const creationsAtOnce = 8

var creationGate = make(gate, creationsAtOnce)

// Each image that is being asked for has a gate of its own, so that a crowd which waits for one
// pull holds up no other sandbox.
var imageGates = struct {
	sync.Mutex
	open map[string]*imageGate
}{open: map[string]*imageGate{}}

type imageGate struct {
	gate
	users int
}

func joinImageGate(options *Options) (entry gate, leave func()) {
	key := options.DataFolder + "\x00" + options.Image
	imageGates.Lock()
	defer imageGates.Unlock()
	g := imageGates.open[key]
	if g == nil {
		g = &imageGate{gate: make(gate, creationsAtOnce)}
		imageGates.open[key] = g
	}
	g.users++
	return g.gate, func() {
		imageGates.Lock()
		defer imageGates.Unlock()
		if g.users--; g.users == 0 {
			delete(imageGates.open, key)
		}
	}
}

// admit gives a creation its gate. With an image the library may block for a pull, which nothing
// can stop, so that creation has a goroutine which may outlast the context, and then discards what
// it made.
func admit[T any](ctx context.Context, options *Options, create func(gate, *Options) (T, error), discard func(T)) (T, error) {
	if options.Image == "" || ctx.Err() != nil {
		return create(creationGate, options)
	}
	type outcome struct {
		made T
		err  error
	}
	own, outcomes := options.clone(), make(chan outcome)
	go func() {
		entry, leave := joinImageGate(own)
		made, err := create(entry, own)
		leave()
		select {
		case outcomes <- outcome{made, err}:
		case <-ctx.Done():
			if err == nil {
				discard(made)
			}
		}
	}()
	select {
	case o := <-outcomes:
		return o.made, o.err
	case <-ctx.Done():
		var none T
		return none, options.origin().mark(ctx.Err())
	}
}
