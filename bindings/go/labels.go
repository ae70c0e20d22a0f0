package agentbox

// #include <agentbox.h>
import "C"

import (
	"slices"
	"strings"
)

// labelsToC sorts them, so that each sandbox's records have them in the same order.
func labelsToC(a *arena, labels map[string]string) **C.char {
	var pairs []string
	for _, name := range sortedNames(labels) {
		if strings.Contains(name, "=") {
			a.refuse("labels", "has a name with '=' in it, where its value would start")
		}
		pairs = append(pairs, name+"="+labels[name])
	}
	return a.texts("labels", pairs)
}

func goLabels(list **C.char) (labels map[string]string) {
	for _, pair := range goTexts(list) {
		if labels == nil {
			labels = map[string]string{}
		}
		name, value, _ := strings.Cut(pair, "=")
		labels[name] = value
	}
	return labels
}

func sortedNames[T any](named map[string]T) (names []string) {
	for name := range named {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
