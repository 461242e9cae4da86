package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func manualPages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

// A console block holds a command and lines of its output, in order. "..." stands for lines left out.
func TestDocsShowRealOutput(t *testing.T) {
	block := regexp.MustCompile("(?s)```console\n\\$ roce-pcap ((?:demo|analyze testdata)[^\n]*)\n(.*?)```")
	for path, text := range manualPages(t) {
		for _, found := range block.FindAllStringSubmatch(text, -1) {
			command := exec.Command(program, strings.Fields(found[1])...)
			command.Dir = "../.."
			output, err := command.Output()
			if err != nil {
				t.Fatalf("%s: %s: %v", path, found[1], err)
			}
			rest := string(output)
			for line := range strings.Lines(found[2]) {
				_, after, shown := strings.Cut(rest, line)
				if shown {
					rest = after
				} else if line != "...\n" {
					t.Errorf("%s: %q does not print %q", path, found[1], line)
				}
			}
		}
	}
}

func TestDocsLinkToFilesThatExist(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#:]+)(#[^)]*)?\)`)
	for path, text := range manualPages(t) {
		for _, found := range link.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), found[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}
