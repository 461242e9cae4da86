package safefile_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

func put(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out")
	if err := os.WriteFile(path, []byte(content), 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantOnly(t *testing.T, path, content string) {
	t.Helper()
	got, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); string(got) != content || len(entries) != 1 {
		t.Errorf("the file holds %q, want %q, among %d files", got, content, len(entries))
	}
}

func text(content string, failure error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, _ = io.WriteString(w, content)
		return failure
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := put(t, "old")
	err := safefile.Write(path, safefile.Shared, text(strings.Repeat("new", 1e4), syscall.ENOSPC))
	if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), path) {
		t.Errorf("error %v", err)
	}
	wantOnly(t, path, "old")
}

func TestWriteKeepsLinksAndModes(t *testing.T) {
	for mode, want := range map[fs.FileMode]fs.FileMode{safefile.Shared: 0o640, safefile.Private: 0o600} {
		path, link := put(t, "old"), filepath.Join(t.TempDir(), "link")
		if err := errors.Join(os.Chmod(path, 0o640), os.Symlink(path, link), safefile.Write(link, mode, text("new", nil))); err != nil {
			t.Fatal(err)
		}
		wantOnly(t, path, "new")
		if info, _ := os.Stat(path); info.Mode() != want {
			t.Errorf("mode %v, want %v", info.Mode(), want)
		}
	}
}

func TestCheckGoesByContent(t *testing.T) {
	for content, refusal := range map[string]string{
		"\xd4\xc3\xb2\xa1\x02\x00": "a capture", "\n\r\r\n\x1c": "a capture", "\x1f\x8b\x08": "a compressed file",
		"link mlx5_0/1 out_of_sequence 3 packet_seq_err 0\n": "a counter dump",
		"gpu1:1:2 [0] NCCL INFO Using network IB\n":          "a log", "Global tclass=106\n": "saved settings", "ABCDEFGHIJKLMNOPQRSTUVWXYZ\n": "a key",
		"WARNING: A log.\n\n[warning] no-roce\n  gpu1:1:2 [0] NCCL INFO Using network Socket\n": "",
		"WARNING: Slow.\ngpu1:1:2 [0] NCCL INFO Using network Socket\n":                         "a log",
		"": "", "CLEAN: No fault found.\n": "", `{"schema": 1, "command": "analyze", "findings": []}`: "",
	} {
		path := put(t, content)
		if err := safefile.Check(path, nil, false); (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%q: %v, want %q", content, err, refusal)
		}
		if safefile.Check(path, nil, true) != nil || safefile.Check(path, []string{path}, true) == nil {
			t.Errorf("%q: force must allow it, unless it is an input", content)
		}
		wantOnly(t, path, content)
	}
}
