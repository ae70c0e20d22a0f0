package agentbox

// #include <agentbox.h>
import "C"

import (
	"context"
	"fmt"
	"time"
)

// timeout picks the sooner of the context's deadline and the time given, or else the usual one.
// The library enforces it, so that running out of time is told apart from being cancelled.
func timeout(ctx context.Context, given, usual time.Duration) C.double {
	if deadline, ok := ctx.Deadline(); ok {
		left := max(time.Until(deadline), time.Nanosecond)
		if given == 0 || left < given {
			return seconds(left)
		}
	}
	if given == 0 {
		return seconds(usual)
	}
	return seconds(given)
}

// contextError is ctx.Err, except that it doesn't lag behind the library's own timer.
func contextError(ctx context.Context) error {
	if err := ctx.Err(); err != nil || !expired(ctx) {
		return err
	}
	return context.DeadlineExceeded
}

func expired(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && !time.Now().Before(deadline)
}

// blameContext adds the context's error, if it has one, to that of a request that it cut short.
func blameContext(ctx context.Context, err error) error {
	if cause := contextError(ctx); err != nil && cause != nil {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}
