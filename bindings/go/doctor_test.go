package agentbox_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"agentbox.invalid/agentbox"
)

func TestDoctorAgreesWithARealSandbox(t *testing.T) {
	atEachLevel(t, func(t *testing.T, level agentbox.Isolation) {
		options := &agentbox.Options{Isolation: level}
		found, err := agentbox.Doctor(background, options)
		must(t, err)
		info := newBox(t, options).Info()
		equal(t, found.OK, true)
		equal(t, found.Isolation, level)
		equal(t, found.LandlockABI, info.LandlockABI)
		equal(t, found.CgroupVersion, info.CgroupVersion)
		same(t, slices.ContainsFunc(found.Levels, func(f agentbox.Finding) bool {
			return f.Name == level.String() && f.InForce && f.Fix == ""
		}), true)

		var inForce []string
		for _, layer := range found.Layers {
			if layer.InForce {
				inForce = append(inForce, layer.Name)
			}
		}
		equal(t, strings.Join(inForce, ","), info.Layers.String())
	})
}

func TestDoctorGivesAGapItsFix(t *testing.T) {
	both := agentbox.LayerCgroupMemory | agentbox.LayerWatchdog
	absent := both &^ newBox(t, nil).Info().Layers
	found, err := agentbox.Doctor(background, &agentbox.Options{Require: both})
	must(t, err)
	equal(t, found.OK, false)
	equal(t, slices.ContainsFunc(found.Layers, func(layer agentbox.Finding) bool {
		return layer.Name == absent.String() && !layer.InForce && layer.Fix != ""
	}), true)
}

func TestDoctorNamesAMissingKernel(t *testing.T) {
	options := &agentbox.Options{Isolation: agentbox.IsolationEmulated, DataFolder: t.TempDir()}
	is(t, errorOf(agentbox.New(background, options)), agentbox.ErrUnavailable)
	found, err := agentbox.Doctor(background, options)
	must(t, err)
	equal(t, found.OK, false)
	equal(t, slices.ContainsFunc(found.Levels, func(level agentbox.Finding) bool {
		return level.Name == "emulated" && strings.Contains(level.Fix, "agentbox kernel")
	}), true)
}

func TestDoctorsErrors(t *testing.T) {
	must(t, errorOf(agentbox.Doctor(background, nil)))
	is(t, errorOf(agentbox.Doctor(background, &agentbox.Options{Memory: 512})), agentbox.ErrPolicy)
	ended, cancel := context.WithCancel(background)
	cancel()
	is(t, errorOf(agentbox.Doctor(ended, nil)), context.Canceled)
}
