package anonymize

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// Job is some captures and snapshots to copy into a folder.
type Job struct {
	Files       []string
	Folder      string
	Port        uint16
	Force       bool
	Application string
}

// Copy writes each file's copy, and tells of it. It refuses the whole job before it writes anything.
func (m *Map) Copy(ctx context.Context, job Job, tell func(from, to, what string)) error {
	if err := os.MkdirAll(job.Folder, 0o777); err != nil {
		return fmt.Errorf("%s cannot be made: %w", job.Folder, safefile.Cause(err))
	}
	var targets []string
	snapshots := make([][]byte, len(job.Files))
	for i, name := range job.Files {
		ending := ".pcapng"
		if snapshots[i] = m.snapshotIn(name); snapshots[i] != nil {
			ending = ".json"
		}
		base := filepath.Base(name)
		stem := filepath.Join(job.Folder, m.stem(base))
		if name == "-" {
			stem = filepath.Join(job.Folder, "stdin")
		}
		if slices.Contains(targets, stem+ending) {
			stem += fmt.Sprint("-", i+1)
		}
		targets = append(targets, stem+ending)
		if err := safefile.Check(targets[i], job.Files, job.Force); err != nil {
			return err
		}
	}
	for i, name := range job.Files {
		what, err := "a counter snapshot", error(nil)
		if snapshots[i] == nil {
			what, err = m.copyCapture(ctx, job, name, targets[i])
		} else {
			err = safefile.Write(targets[i], safefile.Shared, func(w io.Writer) error { _, err := w.Write(snapshots[i]); return err })
		}
		if err != nil {
			return err
		}
		tell(name, targets[i], what)
	}
	return nil
}

// snapshotIn returns the replaced snapshot that a file holds, or nil.
func (m *Map) snapshotIn(name string) []byte {
	const largest = 32 << 20
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return nil
	}
	stored, _ := os.ReadFile(name) // the reader of captures names the fault
	text, _ := io.ReadAll(formats.Decode(bytes.NewReader(stored)))
	snapshot, _ := m.Snapshot(text)
	return snapshot
}

func (m *Map) copyCapture(ctx context.Context, job Job, name, target string) (what string, err error) {
	source, err := capture.Open(ctx, []string{name}, capture.Options{})
	if err != nil {
		return "", err
	}
	defer source.Close()
	var n Written
	err = safefile.Write(target, safefile.Shared, func(w io.Writer) (err error) {
		n, err = m.Capture(ctx, w, source, job.Port, job.Application)
		return err
	})
	if what = human.Count(n.Kept, "frame"); n.LeftOut > 0 {
		what += ", without " + human.Number(n.LeftOut) + " of other protocols"
	}
	if d := source.Inputs()[0].Damage; d != nil {
		what += "; it ends as the original does: " + d.Cause
	}
	return what, err
}

// partNumber ends the name of a rotated part, before or after its ending.
var partNumber = regexp.MustCompile(`(\d+)(\.(pcapng|pcap|json|gz|zst))*$`)

// stem replaces a file's name but for its number, which tells the order of rotated parts.
func (m *Map) stem(name string) string {
	number := ""
	if found := partNumber.FindStringSubmatch(name); found != nil {
		name, number = strings.TrimSuffix(name, found[0]), "-"+found[1]
	}
	return cmp.Or(m.tag("file-", strings.TrimSuffix(name, fileEnding.FindString(name))), "file") + number
}
