package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The guide's later commands read what its earlier ones saved, so they run in order, in one folder.
func TestSlowGuideFollowsOn(t *testing.T) {
	guide, err := os.ReadFile("../../docs/slow.md")
	if err != nil {
		t.Fatal(err)
	}
	block := regexp.MustCompile("(?s)```\\w+\n(?:\\$ )?roce-pcap ([^\n]*(?:--save|/mirror\\.pcapng)[^\n]*)\n(.*?)```")
	blocks, folder := block.FindAllStringSubmatch(string(guide), -1), t.TempDir()
	if len(blocks) == 0 {
		t.Fatal("the guide saves no capture")
	}
	for _, found := range blocks {
		command := exec.CommandContext(t.Context(), program, strings.Fields(found[1])...)
		command.Dir = folder
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v", found[1], err)
		}
		for line := range strings.Lines(found[2]) {
			if line != "...\n" && !strings.Contains(string(output), line) {
				t.Errorf("%q does not print %q", found[1], line)
			}
		}
	}
}
