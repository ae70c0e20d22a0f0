package agentbox

import (
	"fmt"
	"slices"
	"strings"
)

// A vocabulary turns the values of an enum, or of a set of bits, into names and back. A zero that
// has no name is the empty text, so that options which were left unset survive a round trip.
type vocabulary[T ~uint32 | ~uint64] struct {
	step  string
	isSet bool
	name  func(T) string // empty if there is none
}

func listed[T ~uint32 | ~uint64](step string, names map[T]string) vocabulary[T] {
	return vocabulary[T]{step: step, name: func(value T) string { return names[value] }}
}

// members asks for each name, since a later library may know more than this package does.
func (v vocabulary[T]) members() (values []T, names []string) {
	for i := 0; i < 64; i++ {
		value := T(i)
		if v.isSet {
			value = 1 << i
		}
		if name := v.name(value); name != "" {
			values, names = append(values, value), append(names, name)
		}
	}
	return values, names
}

// spell gives a number where there is no name.
func (v vocabulary[T]) spell(value T) (text string, named bool) {
	parts := []T{value}
	if v.isSet {
		parts = nil
		for rest := value; rest != 0; rest &= rest - 1 {
			parts = append(parts, rest&-rest)
		}
	}
	names, named := make([]string, len(parts)), true
	for i, part := range parts {
		if names[i] = v.name(part); names[i] == "" && part != 0 {
			names[i], named = fmt.Sprintf("%#x", uint64(part)), false
		}
	}
	return strings.Join(names, ","), named
}

func (v vocabulary[T]) show(value T) string {
	text, _ := v.spell(value)
	return text
}

func (v vocabulary[T]) marshal(value T) ([]byte, error) {
	text, named := v.spell(value)
	if !named {
		return nil, refuse(v.step, "%s: %s has a number where a name should be", v.step, text)
	}
	return []byte(text), nil
}

func (v vocabulary[T]) unmarshal(into *T, text []byte) error {
	if len(text) == 0 {
		*into = 0
		return nil
	}
	words := []string{string(text)}
	if v.isSet {
		words = strings.Split(string(text), ",")
	}
	var value T
	values, names := v.members()
	for _, word := range words {
		i := slices.Index(names, strings.TrimSpace(word))
		if i < 0 {
			return refuse(v.step, "%s: %.64q is not one of %s", v.step, word, strings.Join(names, ", "))
		}
		value |= values[i]
	}
	*into = value
	return nil
}
