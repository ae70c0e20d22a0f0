package agentbox

import (
	"reflect"
	"testing"
	"time"
)

// AwaitAbandonedCreations polls, since the point of abandoning one is that nobody hears of its end.
func AwaitAbandonedCreations(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		imageGates.Lock()
		open := len(imageGates.open)
		imageGates.Unlock()
		if open == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d images still have a gate", open)
		}
	}
}

func TestACloneSharesNoListOrMap(t *testing.T) {
	var options Options
	fields := reflect.ValueOf(&options).Elem()
	var shared []int
	for i := 0; i < fields.NumField(); i++ {
		switch field := fields.Field(i); field.Kind() {
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
			shared = append(shared, i)
		case reflect.Map:
			field.Set(reflect.MakeMap(field.Type()))
			shared = append(shared, i)
		}
	}
	clone := options.clone()
	if !reflect.DeepEqual(clone, &options) {
		t.Errorf("got %+v, want %+v", clone, options)
	}
	for _, i := range shared {
		if reflect.ValueOf(*clone).Field(i).Pointer() == fields.Field(i).Pointer() {
			t.Errorf("a clone shares %s", fields.Type().Field(i).Name)
		}
	}
}
