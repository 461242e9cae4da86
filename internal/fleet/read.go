package fleet

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// maxViews bounds the flows held over all reports, at about 130 bytes each. Later ones are counted as omitted.
	maxViews = 2 << 20
	// maxReaders bounds the reports being parsed at once, and so the memory that takes.
	maxReaders = 8
)

// point is one merged report.
type point struct {
	Source
	host *host
	// named says that the report names its host; guessed, that its address was inferred from its flows.
	named, guessed bool
	// either holds the two addresses of a capture of one pair, if it does not say which is its own.
	either        []netip.Addr
	start, end    int64
	frames, bytes uint64
	// lossy says that the capture itself dropped frames.
	lossy          bool
	xoff, xoffSent uint64
	paused         stats.Maybe[int64]
}

func (p *point) overlaps(q *point) bool { return p.start < q.end && q.start < p.end }

// end says where on a flow's way a point lies. The values are in the order of that way.
type end uint8

const (
	atSender end = iota
	elsewhere
	atReceiver
)

// view is what one point saw of one flow.
type view struct {
	src, dst *address
	tunnel   uint32
	end      end
	point    *point
	Counts
	data        uint64 // frames
	lossesAfter uint64
}

// address is one IP address or GID, and the report that claims it.
type address struct {
	ip    netip.Addr
	owner *point
	host  *host
	// sent counts the frames of each marking as it left, and seen as it passed anywhere else.
	sent, seen tally
	incast     bool
}

// merger gathers reports one at a time.
type merger struct {
	Result
	points    []*point
	byOrigin  map[string][]*point
	addresses map[netip.Addr]*address
	views     []view
	causes    map[causeKey]*cause
	hosts     []*host
	pairs     []*pair
	suspects  []*host
}

// Merge reads the report files and merges them. A file that cannot be used is
// listed in the result and stops nothing.
func Merge(ctx context.Context, files Listing, by Measure) (*Result, error) {
	m, readers := newMerger(by), min(runtime.GOMAXPROCS(0), maxReaders)
	for batch := range slices.Chunk(files.Reports, 4*readers) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		reports, errs := make([]*stored, len(batch)), make([]error, len(batch))
		var group errgroup.Group
		group.SetLimit(readers)
		for i, file := range batch {
			group.Go(func() error {
				reports[i], errs[i] = readReport(cmp.Or(files.Paths[file], file))
				return nil
			})
		}
		_ = group.Wait() // each file keeps its own error
		for i, file := range batch {
			m.add(file, reports[i], errs[i])
		}
	}
	m.Paths = files.Paths
	m.addUnread(files.Unread)
	return m.finish(), nil
}

// addUnread lists the files that were passed over, but for the captures that the reports were made from.
func (m *merger) addUnread(files []string) {
	reported := map[string]bool{}
	for _, p := range m.points {
		for _, name := range p.Captures {
			reported[filepath.Base(name)] = true
		}
	}
	for _, file := range files {
		if !reported[filepath.Base(file)] {
			m.Unread = append(m.Unread, Skipped{file, "it is no report; give a capture to collect, and an archive to triage"})
		}
	}
}

func newMerger(by Measure) *merger {
	return &merger{
		Result: Result{
			RankedBy: by, Reports: []Source{}, Missing: []Source{}, Duplicates: []Skipped{}, Unreadable: []Skipped{},
			Inconclusive: []Skipped{}, Collectives: map[string]*analyze.Collective{},
		},
		byOrigin:  map[string][]*point{},
		addresses: map[netip.Addr]*address{},
		causes:    map[causeKey]*cause{},
	}
}

func (m *merger) add(file string, s *stored, err error) {
	switch {
	case err != nil:
		m.Unreadable = append(m.Unreadable, Skipped{file, safefile.Cause(err).Error()})
	case s.Origin.Failure != "":
		m.addMissing(Source{File: file, Origin: s.Origin})
	default:
		p := newPoint(file, s)
		if twin := m.twinOf(p); twin != nil {
			m.Duplicates = append(m.Duplicates, Skipped{file, "it covers the same capture as " + twin.File})
			return
		}
		m.points = append(m.points, p)
		m.addFlows(p, s)
		m.addFindings(p, s.Findings)
		if c := s.Collective; c != nil {
			for i := range c.Hosts {
				c.Hosts[i].Steps = nil
			}
			m.Collectives[file] = c
		}
		if why := s.doubt(); why != "" {
			m.Inconclusive = append(m.Inconclusive, Skipped{file, why})
		}
		if s.Totals.ICRCChecked < s.Totals.RoCEFrames/2 {
			m.HeadersOnly++
		}
	}
}

func (m *merger) addMissing(s Source) {
	key := "\x00" + s.Name()
	if earlier := m.byOrigin[key]; earlier != nil {
		m.Duplicates = append(m.Duplicates, Skipped{s.File, "it names the same failed host as " + earlier[0].File})
		return
	}
	m.byOrigin[key] = []*point{{Source: s}}
	m.Missing = append(m.Missing, s)
}

func newPoint(file string, s *stored) *point {
	p := &point{
		Source: Source{file, s.Origin, s.Compact()}, named: s.Origin.Host != "",
		start: s.Capture.Start.Value, end: s.Capture.Start.Value + s.Capture.Duration,
		frames: s.Totals.Frames, bytes: s.Totals.Bytes,
		lossy: s.Totals.CaptureDropped.Value > 0 || s.Totals.CaptureMissed > 0,
	}
	if len(p.Addresses) == 0 {
		p.Addresses = RecordedAddresses(s.Capture)
	}
	if len(p.Addresses) == 0 {
		if p.guessed, p.either = true, s.commonAddresses(); len(p.either) == 1 {
			p.Addresses, p.either = p.either, nil
		}
	}
	if len(p.Captures) == 0 {
		for _, input := range s.Capture.Inputs {
			p.Captures = append(p.Captures, input.Name)
		}
	}
	p.notePause(s)
	return p
}

// notePause tells the host's own pause frames from the switch's by the MAC addresses on its flows.
func (p *point) notePause(s *stored) {
	own := map[string]bool{}
	for i := range s.Flows {
		switch f := &s.Flows[i]; p.endOf(f.Route) {
		case atSender:
			own[f.SrcMAC] = true
		case atReceiver:
			own[f.DstMAC] = true
		}
	}
	p.paused.Known = len(s.PFC)+len(s.Global) == 0
	for _, row := range slices.Concat(s.PFC, s.Global) {
		p.xoff += row.XOFF
		if own[row.Source] {
			p.xoffSent += row.XOFF
		}
		if row.Paused.Known {
			p.paused = stats.Some(max(p.paused.Value, row.Paused.Value))
		}
	}
}

func (p *point) endOf(r analyze.Route) end {
	switch {
	case slices.Contains(p.Addresses, r.Src):
		return atSender
	case slices.Contains(p.Addresses, r.Dst):
		return atReceiver
	}
	return elsewhere
}

// twinOf returns an earlier report of the same capture, or else remembers p.
// One device cannot have seen two different things at one time.
func (m *merger) twinOf(p *point) *point {
	key := p.Name()
	if !p.named {
		key = fmt.Sprint("\x01", p.start, p.end, p.frames, p.bytes, p.Addresses)
	}
	for _, q := range m.byOrigin[key] {
		if p.overlaps(q) || p.start == q.start && p.end == q.end {
			return q
		}
	}
	m.byOrigin[key] = append(m.byOrigin[key], p)
	return nil
}

func (m *merger) addFlows(p *point, s *stored) {
	trustICRC := slices.ContainsFunc(s.Findings, func(f finding.Finding) bool {
		return f.ID == "icrc-error" && f.Severity != finding.Info
	})
	kept := min(len(s.Flows), maxViews-len(m.views))
	m.OmittedFlows += s.Omitted.Flows + uint64(len(s.Flows)-kept)
	for i := range s.Flows[:kept] {
		f := &s.Flows[i]
		v := view{
			src: m.address(f.Src), dst: m.address(f.Dst), tunnel: f.Tunnel, end: p.endOf(f.Route), point: p,
			Counts: f.counts(trustICRC), data: f.Loop.Data, lossesAfter: f.Incidents[analyze.Loss].After,
		}
		m.views = append(m.views, v)
		if v.end == atSender {
			v.src.sent.add(f.Classes, p)
		} else {
			v.src.seen.add(f.Classes, p)
		}
	}
}

func (m *merger) address(ip netip.Addr) *address {
	a := m.addresses[ip]
	if a == nil {
		a = &address{ip: ip, sent: tally{}, seen: tally{}}
		m.addresses[ip] = a
	}
	return a
}
