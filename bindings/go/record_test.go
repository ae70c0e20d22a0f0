package agentbox

import (
	"context"
	"log/slog"
	"strings"
	"testing"
)

func TestARecordKeepsItsFields(t *testing.T) {
	const start = `{"time":"2026-01-02T03:04:05.000006Z",`
	for _, fields := range []string{
		`"z":9007199254740993,"a":0.000001,"none":null,"on":true,"text":"\\x00é"}`,
		`"huge":18446744073709551615,"long":9000000000.000001,"future":1e400}`,
		`"policy":{"require":[],"mounts":[{"guest":"/a","size":9007199254740993}]}}`,
	} {
		var text strings.Builder
		record := parseRecord(start + `"event":"novel",` + fields)
		if err := slog.NewJSONHandler(&text, nil).Handle(context.Background(), record); err != nil {
			t.Fatal(err)
		}
		if want := start + `"level":"INFO","msg":"novel","event":"novel",` + fields + "\n"; text.String() != want {
			t.Errorf("got %swant %s", text.String(), want)
		}
	}
}

func TestAnUnreadableRecordIsPassedOn(t *testing.T) {
	for _, line := range []string{`{"event":"sta`, `[1]`, `{1:2}`} {
		record, kept := parseRecord(line), ""
		record.Attrs(func(attr slog.Attr) bool {
			kept = attr.Value.String()
			return true
		})
		if record.Level != slog.LevelWarn || kept != line {
			t.Errorf("%s became %q at %v", line, kept, record.Level)
		}
	}
}
