package runs

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/unpack"
)

// pcapngMagic is white space, and any byte may follow it.
const pcapngMagic = "\n\r\r\n"

// maxReport bounds a stored report in bytes, after decompression. One with 100,000 connections takes about 170 MB.
const maxReport = 512 << 20

// ReadReport reads a run from its JSON report, which may be compressed. A file
// that cannot be opened or does not start like one is no report, and is left for others to read or complain of.
func ReadReport(path string) (run Run, isReport bool, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return Run{}, false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Run{}, false, err
	}
	defer file.Close()
	content, _, err := unpack.Reader(file)
	if err != nil {
		return Run{}, false, err
	}
	text := bufio.NewReader(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	if start, _ := text.Peek(16); !bytes.HasPrefix(bytes.TrimLeft(start, " \t\r\n"), []byte("{")) || bytes.HasPrefix(start, []byte(pcapngMagic)) {
		return Run{}, false, nil
	}
	if run, err = decodeReport(io.LimitReader(text, maxReport)); err != nil {
		return Run{}, true, fmt.Errorf("%s: %w", path, err)
	}
	run.File = path
	return run, true, nil
}

func decodeReport(r io.Reader) (Run, error) {
	var stored struct {
		Schema  int
		Verdict struct {
			Level    string
			Coverage *struct{ Complete bool }
		}
		Findings []finding.Finding
		*analyze.Result
		counters.StoredNames
	}
	switch err := json.NewDecoder(r).Decode(&stored); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Run{}, fmt.Errorf("the report is cut short, or over %d MiB", maxReport>>20)
	case err != nil:
		return Run{}, fmt.Errorf("not a report of roce-pcap: %w", err)
	case stored.Schema == 0:
		return Run{}, errors.New("JSON, but not a report of roce-pcap")
	case stored.Schema > 1:
		return Run{}, fmt.Errorf("a report of schema %d, which needs a later release", stored.Schema)
	case stored.Result == nil || stored.Flows == nil:
		return Run{}, errors.New("not the report of one capture; diff takes what analyze --format json writes")
	}
	complete := stored.Verdict.Level != "inconclusive" && (stored.Verdict.Coverage == nil || stored.Verdict.Coverage.Complete)
	return Run{Complete: complete, Findings: stored.Findings, Result: stored.Result, Counted: stored.Compact()}, nil
}
