package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// newestSchema is the last version of the report that this package reads. It reads all earlier ones too.
	newestSchema = 1
	// MaxReportBytes is far above what analyze writes by default, and keeps a stray file from filling the memory.
	MaxReportBytes = 64 << 20
)

// The commands whose reports can be merged. A report of collect holds only a failure.
const (
	CommandAnalyze = "analyze"
	CommandCollect = "collect"
)

// stored is the part of a report's JSON that the merge needs. Naming no more
// than that keeps reading quick, and lets the other fields change freely.
type stored struct {
	Schema     int                 `json:"schema"`
	Command    string              `json:"command"`
	Verdict    storedVerdict       `json:"verdict"`
	Origin     Origin              `json:"origin"`
	Findings   []finding.Finding   `json:"findings"`
	Capture    analyze.Capture     `json:"capture"`
	Totals     *analyze.Totals     `json:"totals"`
	Flows      []storedFlow        `json:"flows"`
	Omitted    analyze.Omitted     `json:"omitted"`
	PFC        []storedPause       `json:"pfc"`
	Global     []storedPause       `json:"global_pause"`
	Collective *analyze.Collective `json:"collective"`
	counters.StoredNames
}

type storedVerdict struct {
	Level, Headline string
	Coverage        *struct{ Complete bool } // nil in the first release's reports
}

// doubt says why the report could not have shown every fault, or is empty.
func (s *stored) doubt() string {
	switch v := s.Verdict; {
	case v.Level == "inconclusive":
		return v.Headline
	case v.Coverage != nil && !v.Coverage.Complete:
		return "Beside its findings, part of its capture went unjudged."
	case v.Coverage == nil: // such a report said "clean" of whatever part it had read
		if i := slices.IndexFunc(s.Findings, func(f finding.Finding) bool { return f.ID == "file-truncated" || f.ID == "partial-analysis" }); i >= 0 {
			return s.Findings[i].Summary
		}
	}
	return ""
}

type storedFlow struct {
	analyze.Route
	SrcMAC          string          `json:"src_mac"`
	DstMAC          string          `json:"dst_mac"`
	Frames          uint64          `json:"frames"`
	Bytes           uint64          `json:"bytes"`
	ResentRequests  uint64          `json:"resent_requests"`
	ResentResponses uint64          `json:"resent_responses"`
	CE              uint64          `json:"ce"`
	Classes         []analyze.Class `json:"classes"`
	Incidents       map[analyze.EventKind]struct {
		Count  uint64 `json:"count"`
		After  uint64 `json:"after"`
		Paused uint64 `json:"paused"`
	} `json:"incidents"`
	Loop struct {
		Data uint64 `json:"data_frames"`
		CNPs uint64 `json:"cnps"`
	} `json:"loop"`
}

type storedPause struct {
	Source string             `json:"source"`
	XOFF   uint64             `json:"xoff"`
	Paused stats.Maybe[int64] `json:"paused_ns"`
}

// counts sums up a flow. A wrong ICRC counts only where the report's own rules
// believed it, and a timeout only where no pause explains it.
func (f *storedFlow) counts(trustICRC bool) Counts {
	timeouts := f.Incidents[analyze.Timeout]
	c := Counts{
		Frames: f.Frames, Bytes: f.Bytes,
		Losses:     f.Incidents[analyze.Loss].Count + f.Incidents[analyze.Trimmed].Count,
		Timeouts:   timeouts.Count - min(timeouts.Paused, timeouts.Count),
		Unanswered: f.Incidents[analyze.NoResponse].Count + f.Incidents[analyze.BlackHole].Count,
		Resends:    f.ResentRequests + f.ResentResponses, Marks: f.CE, CNPs: f.Loop.CNPs,
	}
	if trustICRC {
		c.Corrupted = f.Incidents[analyze.Corrupted].Count
	}
	return c
}

func readReport(path string) (*stored, error) {
	data, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(data)
}

func parse(data []byte) (*stored, error) {
	if start := bytes.TrimSpace(data); len(start) == 0 {
		return nil, errors.New("the file is empty")
	} else if start[0] != '{' {
		return nil, errors.New("not a JSON report; 'roce-pcap collect' makes reports from captures")
	}
	s := &stored{}
	err := json.Unmarshal(data, s)
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("damaged JSON at byte %s: %w", human.Number(syntax.Offset), err)
	case s.Schema < 1 || s.Command == "":
		return nil, errors.New("JSON, but not a roce-pcap report")
	case s.Schema > newestSchema:
		return nil, fmt.Errorf("a report of schema %d, which needs a newer roce-pcap", s.Schema)
	case s.Command != CommandAnalyze && s.Command != CommandCollect:
		return nil, fmt.Errorf("a report of %q, not of one capture", s.Command)
	case err != nil:
		return nil, fmt.Errorf("damaged report: %w", err)
	case s.Origin.Failure == "" && s.Totals == nil:
		return nil, errors.New("damaged report: it has no totals")
	case slices.ContainsFunc(s.Flows, func(f storedFlow) bool { return !f.Src.IsValid() || !f.Dst.IsValid() }):
		return nil, errors.New("damaged report: a flow has no address")
	}
	return s, nil
}

// RecordedAddresses returns the addresses that a capture gives for the host that made it.
func RecordedAddresses(c analyze.Capture) []netip.Addr {
	var all []netip.Addr
	for _, input := range c.Inputs {
		for _, i := range input.Interfaces {
			all = append(all, i.Addresses...)
		}
	}
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.Compact(all)
}

// commonAddresses returns those that are at an end of every flow. A capture of
// several peers that has one was made at that host's link. One of a single pair has two.
func (s *stored) commonAddresses() []netip.Addr {
	if len(s.Flows) == 0 {
		return nil
	}
	common := []netip.Addr{s.Flows[0].Src, s.Flows[0].Dst}
	for i := range s.Flows {
		common = slices.DeleteFunc(common, func(a netip.Addr) bool { return a != s.Flows[i].Src && a != s.Flows[i].Dst })
	}
	return common
}
