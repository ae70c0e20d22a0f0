package agentbox

// #include <agentbox.h>
import "C"

import "sync"

// An end is the first cause that was seen for a sandbox to be over.
type end struct {
	watch, first sync.Once
	done         chan struct{}
	cause        error // fixed once done is closed
}

func (e *end) reach(cause error) {
	e.first.Do(func() {
		e.cause = cause
		close(e.done)
	})
}

// Done returns a channel that is closed when the sandbox ends by itself, as at the end of its
// Lifetime, or when Close is called. [Sandbox.Err] then says why. It still needs Close.
//
// Once Done has been called, the garbage collector leaves the sandbox alone until it has ended.
func (s *Sandbox) Done() <-chan struct{} {
	s.end.watch.Do(func() { go s.awaitEnd() })
	return s.end.done
}

func (s *Sandbox) awaitEnd() {
	_ = s.poller.until(func() error { return firstError(s.Err(), errAgain) }) // fails only after Close
}

// Err returns nil while the sandbox is alive. After that it returns why it ended, which matches
// [ErrBudget], [ErrLost], [ErrClosed] or another kind, and from then on the same error. It never
// waits.
func (s *Sandbox) Err() error {
	if !isClosed(s.end.done) {
		err := s.use(func(handle *C.sandbox, failure *C.sandbox_error) C.int {
			return C.sandbox_wait(handle, 0, failure)
		})
		if err == nil || err == errAgain {
			return nil
		}
		s.end.reach(err)
	}
	return s.end.cause
}
