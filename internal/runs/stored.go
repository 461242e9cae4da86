package runs

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// maxReport bounds a stored report in bytes, after decompression. One with 100,000 connections takes about 170 MB.
const maxReport = 512 << 20

// ReadReport reads a run from its JSON report, which may be gzipped. A file
// that does not start like one is left for others to read, and to complain of.
func ReadReport(path string) (run Run, isReport bool, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return Run{}, false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Run{}, false, err
	}
	defer file.Close()
	var content io.Reader = file
	if unzipped, err := gzip.NewReader(file); err == nil {
		content = unzipped
	} else if _, err := file.Seek(0, io.SeekStart); err != nil {
		return Run{}, false, err
	}
	text := bufio.NewReader(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	if start, _ := text.Peek(16); !bytes.HasPrefix(bytes.TrimLeft(start, " \t\r\n"), []byte("{")) || bytes.HasPrefix(start, []byte("\n\r\r\n")) {
		return Run{}, false, nil
	}
	if run, err = decodeReport(io.LimitReader(text, maxReport)); err != nil {
		return Run{}, true, fmt.Errorf("%s: %w", path, err)
	}
	run.Name = path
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
	return Run{Complete: complete, Findings: stored.Findings, Result: stored.Result}, nil
}
