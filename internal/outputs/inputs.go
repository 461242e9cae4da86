package outputs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// maxHashed is how many inputs a report identifies; a fleet has thousands.
const maxHashed = 32

// filesOf lists what a report was made from, once each.
func (p *Plan) filesOf(r *report.Report) []string {
	var names []string
	if p.Open == nil {
		for _, point := range r.Captures() {
			names = append(names, report.NamesOf(point.Capture.Inputs)...)
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(names, p.Inputs...), func(name string) bool {
		info, err := os.Stat(name)
		again := seen[name]
		seen[name] = true
		return again || err == nil && info.IsDir()
	})
}

// identify hashes the first files, and counts the rest.
func identify(ctx context.Context, names []string) (files []report.File, more int) {
	for _, name := range names[:min(len(names), maxHashed)] {
		file := report.File{Name: name}
		var err error
		if file.SHA256, file.Size, err = hashFile(ctx, name); err != nil {
			file.Unhashed = safefile.Cause(err).Error()
		}
		files = append(files, file)
	}
	return files, len(names) - len(files)
}

func hashFile(ctx context.Context, name string) (sum string, size int64, err error) {
	const chunk = 16 << 20 // bytes between looks at ctx
	if intake.ReadsOnce(name) {
		return "", 0, intake.ErrReadOnce
	}
	f, err := os.Open(name)
	if err != nil {
		return "", 0, err
	}
	defer f.Close()
	hash := sha256.New()
	for ctx.Err() == nil {
		n, err := io.CopyN(hash, f, chunk)
		if size += n; errors.Is(err, io.EOF) {
			return hex.EncodeToString(hash.Sum(nil)), size, nil
		} else if err != nil {
			return "", 0, err
		}
	}
	return "", 0, ErrInterrupted
}
