// Package collect gathers one small report for each host and device: from the
// nodes of a Slurm job, or from captures on this machine. Over ssh, it gathers
// the captures themselves.
package collect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// maxFlows keeps a report to some hundred kilobytes. The worst flows are the ones kept.
const maxFlows = 256

// Encode returns a finished report as a node sends it: marked with its origin, cut down, and on one line.
func Encode(r *report.Report, origin fleet.Origin) ([]byte, error) {
	small, result := *r, *r.Result
	small.Origin, small.Result = &origin, &result
	if extra := len(result.Flows) - maxFlows; extra > 0 {
		result.Flows, result.Omitted.Flows = result.Flows[:maxFlows], result.Omitted.Flows+uint64(extra)
	}
	small.Legs = small.Legs[:min(len(small.Legs), maxFlows)]
	return encode(&small)
}

func encode(r *report.Report) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r)
	return text.Bytes(), err
}

// Folder holds the reports of one run. Any goroutine may use it.
type Folder struct {
	Dir     string
	version string

	mu      sync.Mutex
	reports int
	failed  []fleet.Origin
	// pending holds the records that stand in for hosts until they are settled.
	pending map[string]string
	// addresses go into the records of the hosts that fail.
	addresses map[string][]netip.Addr
}

// NewFolder makes dir. It refuses one that holds reports: an old report would pass for that of a node that has since died.
func NewFolder(dir, version string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	if old, _ := fleet.List([]string{dir}); len(old.Reports) > 0 {
		return nil, fmt.Errorf("%s already holds %s, which would be merged with this run; name a new folder", dir, filepath.Base(old.Reports[0]))
	}
	return &Folder{Dir: dir, version: version, pending: map[string]string{}, addresses: map[string][]netip.Addr{}}, nil
}

// Add stores one report.
func (f *Folder) Add(origin fleet.Origin, text []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := f.create(origin, ".json", text); err != nil {
		return err
	}
	f.reports++
	return nil
}

// Fail stores the record of a host or device that gave no report.
func (f *Folder) Fail(origin fleet.Origin) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	origin.Addresses = f.addresses[origin.Host]
	f.failed = append(f.failed, origin)
	_, err := f.createFailure(origin)
	return err
}

// expect records host as missing until settle, so that a run that is killed leaves no host looking healthy.
func (f *Folder) expect(host string) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending[host], err = f.createFailure(fleet.Origin{Host: host, Failure: "collect ended before it had all of this node's reports"})
	return err
}

// learn notes a host's addresses.
func (f *Folder) learn(host string, m message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.addresses[host] = m.Addresses
}

// settle takes back what expect recorded.
func (f *Folder) settle(host string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	path, ok := f.pending[host]
	if !ok {
		return nil
	}
	delete(f.pending, host)
	return os.Remove(path)
}

// Tally returns how many reports were stored, and who failed.
func (f *Folder) Tally() (reports int, failed []fleet.Origin) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reports, f.failed
}

func (f *Folder) createFailure(origin fleet.Origin) (string, error) {
	r := &report.Report{
		Schema: report.Schema, Version: f.version, Command: fleet.CommandCollect, Findings: []finding.Finding{},
		Verdict:   report.Verdict{Level: "inconclusive", Headline: "There is no report from " + origin.Name() + ".", Scope: []string{}, Limits: []string{}},
		FleetPart: report.FleetPart{Origin: &origin},
	}
	text, err := encode(r)
	if err != nil {
		return "", err
	}
	return f.create(origin, ".missing.json", text)
}

// create never overwrites: names that differ may come to one file name, and the later then gets a number.
func (f *Folder) create(origin fleet.Origin, ending string, text []byte) (string, error) {
	stem := fleet.FileName(origin.Host)
	if origin.Device != "" {
		stem += "-" + fleet.FileName(origin.Device)
	}
	for n, suffix := 2, ""; ; n, suffix = n+1, "~"+strconv.Itoa(n) {
		path := filepath.Join(f.Dir, stem+suffix+ending)
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = file.Write(text)
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(path) // half a report would pass for a damaged one
		}
		return path, err
	}
}
