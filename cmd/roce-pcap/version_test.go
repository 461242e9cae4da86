package main

import (
	"runtime/debug"
	"testing"
)

func TestCommit(t *testing.T) {
	settings := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.time", Value: "2026-01-02T03:04:05Z"}, {Key: "vcs.modified", Value: "true"}}
	for want, given := range map[string][]debug.BuildSetting{
		"not recorded in this build":                          nil,
		"abc, 2026-01-02T03:04:05Z":                           settings[:2],
		"abc, 2026-01-02T03:04:05Z, with uncommitted changes": settings,
	} {
		if got := commit(given); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
