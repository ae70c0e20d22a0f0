package agentbox

import (
	"encoding/json"
	"log/slog"
	"strconv"
	"strings"
	"time"
)

// parseRecord passes on a line that it can't read, since an audit record mustn't vanish.
func parseRecord(line string) slog.Record {
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	if !json.Valid([]byte(line)) || nextToken(decoder) != json.Delim('{') {
		record := slog.NewRecord(time.Now(), slog.LevelWarn, "unreadable", 0)
		record.AddAttrs(slog.String("line", line))
		return record
	}
	record := slog.Record{Level: slog.LevelInfo}
	for _, field := range parseFields(decoder) {
		if field.Key == "time" { // as an attribute it would repeat slog's own key
			record.Time, _ = time.Parse(time.RFC3339Nano, field.Value.String())
			continue
		}
		if field.Key == "event" {
			record.Message = field.Value.String()
		}
		record.AddAttrs(field)
	}
	if record.Message == "alert" || record.Message == "error" {
		record.Level = slog.LevelWarn
	}
	return record
}

func nextToken(decoder *json.Decoder) json.Token {
	token, _ := decoder.Token() // the line is valid JSON
	return token
}

// parseFields reads by token, because a map would lose the fields' order.
func parseFields(decoder *json.Decoder) (fields []slog.Attr) {
	for decoder.More() {
		key := nextToken(decoder).(string)
		fields = append(fields, slog.Attr{Key: key, Value: parseValue(decoder)})
	}
	nextToken(decoder)
	return fields
}

func parseValue(decoder *json.Decoder) slog.Value {
	token := nextToken(decoder)
	switch token {
	case json.Delim('{'):
		return slog.GroupValue(parseFields(decoder)...)
	case json.Delim('['):
		list := []any{}
		for decoder.More() {
			list = append(list, plainValue(parseValue(decoder)))
		}
		nextToken(decoder)
		return slog.AnyValue(list)
	}
	if number, ok := token.(json.Number); ok {
		return exactNumber(number)
	}
	return slog.AnyValue(token)
}

// plainValue is for lists, inside which handlers don't expand a group.
func plainValue(value slog.Value) any {
	if value.Kind() != slog.KindGroup {
		return value.Any()
	}
	object := map[string]any{}
	for _, field := range value.Group() {
		object[field.Key] = plainValue(field.Value)
	}
	return object
}

// exactNumber keeps the text of a number whose digits neither an int64 nor a float64 can hold.
func exactNumber(number json.Number) slog.Value {
	if whole, err := number.Int64(); err == nil {
		return slog.Int64Value(whole)
	}
	_, decimals, _ := strings.Cut(number.String(), ".")
	value, _ := number.Float64()
	if decimals != "" && strconv.FormatFloat(value, 'f', len(decimals), 64) == number.String() {
		return slog.Float64Value(value)
	}
	return slog.AnyValue(number)
}
