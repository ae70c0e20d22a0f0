package agentbox_test

import (
	"context"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"agentbox.invalid/agentbox"
)

func TestVolumes(t *testing.T) {
	data := newDataFolder(t)
	store := agentbox.Store{DataFolder: data, Tenant: "acme"}
	must(t, store.CreateVolume("notes"))
	volumes, err := store.ListVolumes()
	if err != nil || len(volumes) != 1 || volumes[0].Name != "notes" || time.Since(volumes[0].Stored).Abs() > time.Minute {
		t.Fatalf("got %v and %v", volumes, err)
	}
	if others, err := (agentbox.Store{DataFolder: data}).ListVolumes(); err != nil || len(others) != 0 {
		t.Errorf("with no tenant, got %v and %v", others, err)
	}

	box := newBox(t, &agentbox.Options{Volumes: []string{"notes"}, Tenant: "acme", DataFolder: data, StateFolder: filepath.Join(t.TempDir(), "state")})
	shell(t, box, "echo text >kept")
	is(t, store.RemoveVolume(background, "notes"), syscall.EBUSY)
	must(t, box.Close())
	equal(t, project(volumes[0].Path).files(t), "kept=text")

	is(t, store.RemoveVolume(ended(), "notes"), context.Canceled)
	must(t, store.RemoveVolume(background, "notes"))
	is(t, store.RemoveVolume(background, "notes"), fs.ErrNotExist)
	is(t, store.CreateVolume("../notes"), agentbox.ErrPolicy)
	is(t, store.CreateVolume("notes\x00"), agentbox.ErrPolicy)
}
