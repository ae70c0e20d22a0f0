package agentbox

// #include <agentbox.h>
import "C"

import (
	"math"
	"time"
	"unsafe"
)

// Unlimited lifts a limit, whether it is a size, a count or a time.Duration.
const Unlimited = math.MaxInt64

func goBytes(data *C.char, length C.size_t) []byte {
	return append([]byte{}, unsafe.Slice((*byte)(unsafe.Pointer(data)), length)...)
}

// untilNull returns the elements of a C list that ends with NULL, or is NULL.
func untilNull[T any](list **T) (elements []*T) {
	for ; list != nil && *list != nil; list = (**T)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(*list))) {
		elements = append(elements, *list)
	}
	return elements
}

func goTexts(list **C.char) (texts []string) {
	for _, text := range untilNull(list) {
		texts = append(texts, C.GoString(text))
	}
	return texts
}

// goOptionalTexts is the reverse of optionalTexts.
func goOptionalTexts(list **C.char) []string {
	if list == nil {
		return nil
	}
	return append([]string{}, goTexts(list)...)
}

// strided returns the elements of an array of the library's, whose structs start with their size.
// A later version may have grown them.
func strided[T any](first *T, count C.size_t) (elements []*T) {
	for i := C.size_t(0); i < count; i++ {
		stride := *(*C.size_t)(unsafe.Pointer(first))
		elements = append(elements, (*T)(unsafe.Add(unsafe.Pointer(first), i*stride)))
	}
	return elements
}

func flag(on bool) C.uint64_t {
	if on {
		return 1
	}
	return 0
}

func goAmount(value C.uint64_t) int64 {
	return int64(min(value, Unlimited))
}

func seconds(span time.Duration) C.double {
	if span == Unlimited {
		return C.SANDBOX_UNLIMITED
	}
	return C.double(span.Seconds())
}

func goDuration(seconds C.double) time.Duration {
	nanoseconds := math.Round(float64(seconds) * 1e9)
	if nanoseconds >= Unlimited {
		return Unlimited
	}
	return time.Duration(nanoseconds)
}
