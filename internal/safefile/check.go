package safefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/logs"
)

// examined is how much of a file is searched for counters: more than any snapshot holds.
const examined = 32 << 20

// Check refuses an output that is one of the inputs or cannot be written, and leaves the file as it was.
// Without force it also refuses one that holds a capture, compressed data, counters, settings, a log or a key.
func Check(path string, inputs []string, force bool) error {
	if IsStream(path) {
		return nil // opening a pipe to try it would end it
	}
	if slices.ContainsFunc(inputs, func(name string) bool { return Same(name, path) }) {
		return fmt.Errorf("%s would overwrite an input", path)
	}
	probe, err := Create(path, Private)
	if err != nil {
		return err
	}
	if probe.Discard(); force {
		return nil
	}
	if what := irreplaceable(path); what != "" {
		return fmt.Errorf("%s would overwrite %s; choose another name, or give --force", path, what)
	}
	return nil
}

// Same reports whether two names are one file, or would be. The first may be "-", for standard input.
func Same(a, b string) bool {
	first, err := os.Stat(a)
	if a == "-" {
		first, err = os.Stdin.Stat()
	}
	if err == nil {
		second, err := os.Stat(b)
		return err == nil && os.SameFile(first, second)
	}
	wholeA, _ := filepath.Abs(a)
	wholeB, _ := filepath.Abs(b)
	return wholeA == wholeB
}

var (
	// ownReport matches the start of a report in text or Markdown, which may quote lines of any input.
	ownReport = regexp.MustCompile(`^## (?:Clean|Warning|Critical|Inconclusive): |^(?:CLEAN|WARNING|CRITICAL|INCONCLUSIVE): (?:.+\n){1,99}\n\[(?:info|warning|critical)\] `)
	// madeKey matches the file that --key makes.
	madeKey = regexp.MustCompile(`^[A-Z2-7]{26}\n$`)
)

// irreplaceable says what the file holds, if that records a moment which will not come again.
func irreplaceable(path string) string {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	} else if err != nil {
		return "a file that cannot be read"
	}
	defer file.Close()
	head := make([]byte, 512)
	n, _ := io.ReadFull(file, head)
	head = head[:n]
	for what, magics := range map[string][]string{
		"a capture":         {"\xd4\xc3\xb2\xa1", "\xa1\xb2\xc3\xd4", "\x4d\x3c\xb2\xa1", "\xa1\xb2\x3c\x4d", "\x34\xcd\xb2\xa1", "\xa1\xb2\xcd\x34", "\n\r\r\n", "snoop\x00", "GMBU"},
		"a compressed file": {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18", "\xfd7zXZ", "BZh", "\x04\x22\x4d\x18", "PK\x03\x04", "7z\xbc\xaf", "Rar!"},
	} {
		if slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }) {
			return what
		}
	}
	const tarMagicAt = 257
	if bytes.HasPrefix(head[min(tarMagicAt, len(head)):], []byte("ustar")) {
		return "an archive"
	}
	if bytes.HasPrefix(head, []byte("{\n  \"schema\": ")) || bytes.HasPrefix(bytes.ToLower(head), []byte("<!doctype html>")) {
		return "" // an earlier report, which is long and may quote counters
	}
	rest, _ := io.ReadAll(io.LimitReader(file, examined))
	text := append(head, rest...)
	if ownReport.Match(text) {
		return ""
	} else if madeKey.Match(text) {
		return "a key"
	} else if dumps, _ := formats.ParseDumps(path, text); len(dumps) > 0 {
		return "a counter dump"
	} else if programs, _ := logs.NewReader().Read(path, formats.Decode(bytes.NewReader(text))); len(programs) > 0 {
		return "a log"
	} else if file, _ := formats.Parse(path, text); file != nil && len(file.Settings) > 0 {
		return "saved settings"
	}
	return ""
}
