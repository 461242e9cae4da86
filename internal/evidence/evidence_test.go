package evidence_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/evidence"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

const pcaps = "../../testdata/pcaps"

type opener = func(context.Context) (capture.Source, error)

func file(name string) opener {
	return func(ctx context.Context) (capture.Source, error) {
		return capture.Open(ctx, []string{name}, capture.Options{})
	}
}

func memory(data []byte) opener {
	return func(ctx context.Context) (capture.Source, error) {
		return capture.Open(ctx, []string{"-"}, capture.Options{Stdin: bytes.NewReader(data)})
	}
}

func played(s scenario.Scenario) []opener {
	var points []opener
	for i := range s.Points {
		points = append(points, func(context.Context) (capture.Source, error) { return s.Source(i), nil })
	}
	return points
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// reportOn analyses one point, or compares several.
func reportOn(t *testing.T, options analyze.Options, points ...opener) *report.Report {
	t.Helper()
	job := triage.Job{Analysis: options}
	for i, open := range points {
		job.CaptureSets = append(job.CaptureSets, compare.Point{Name: fmt.Sprint(i), Open: open}.Capture())
	}
	return must(triage.Run(t.Context(), job))
}

func cut(t *testing.T, r *report.Report, points ...opener) *evidence.Excerpt {
	t.Helper()
	return must(evidence.Cut(t.Context(), r, func(ctx context.Context, p report.Point) (capture.Source, error) {
		index, _ := strconv.Atoi(p.Name) // the one point of an analysis has no name
		return points[index](ctx)
	}))
}

func alarms(r *report.Report) []string {
	var list []string
	// These rest on the absence of frames, of which an excerpt says nothing.
	absences := []string{
		rules.NoRoCE, rules.NoCommonTraffic, rules.CaptureLoss, rules.OneDirection,
		rules.UnexplainedGap, rules.UnexplainedResend, rules.PFCWithoutECN, rules.CNPLost,
		rules.PFCExcess, rules.BadPath, // shares of the whole
	}
	for _, f := range r.Findings {
		if len(f.Hop) > 0 {
			f.Hosts = nil // it sums up the pairs, of which an excerpt has only some
		}
		if f.Severity != finding.Info && !slices.Contains(absences, f.ID) {
			list = append(list, fmt.Sprint(f.ID, f.Hosts, f.Hop))
		}
	}
	return list
}

// checkExcerpt writes the evidence, reads it back as its recipient would, and
// returns the alarms that it no longer shows.
func checkExcerpt(t *testing.T, options analyze.Options, points ...opener) (lost []string) {
	t.Helper()
	whole := reportOn(t, options, points...)
	excerpt := cut(t, whole, points...)
	var files []opener
	for i, point := range points {
		var out bytes.Buffer
		if err := excerpt.Write(&out, i); err != nil {
			t.Fatal(err)
		}
		files = append(files, memory(out.Bytes()))
		checkNoPayload(t, files[i])
		checkEventsHappened(t, reportOn(t, options, files[i]), reportOn(t, analyze.Options{Rows: 1 << 20}, point))
	}
	again := alarms(reportOn(t, options, files...))
	for _, alarm := range again {
		if !slices.Contains(alarms(whole), alarm) {
			t.Errorf("the excerpt raises %s; the input has only %v", alarm, alarms(whole))
		}
	}
	return slices.DeleteFunc(alarms(whole), func(alarm string) bool { return slices.Contains(again, alarm) })
}

func checkEventsHappened(t *testing.T, part, whole *report.Report) {
	t.Helper()
	for _, e := range part.Events {
		blames := e.Kind != analyze.OpenGap && e.Kind != analyze.UnexplainedResend
		if blames && !slices.ContainsFunc(whole.Events, func(w analyze.Event) bool { return w.Kind == e.Kind && w.DestQP == e.DestQP && w.PSN == e.PSN }) {
			t.Errorf("the excerpt has a %s at PSN %d, and the input has none", e.Kind, e.PSN)
		}
	}
}

func checkNoPayload(t *testing.T, open opener) {
	t.Helper()
	source, decoder := must(open(t.Context())), decode.NewDecoder(decode.Options{})
	defer source.Close()
	for {
		r, err := source.Next()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		if rest := bytes.Trim(r.Data[decoder.Layout(r).HeaderEnd:], "\x00"); len(rest) > bth.ICRCSize {
			t.Fatalf("frame %d holds payload: %x", r.ID.Number(), rest)
		}
	}
}

func wantAllShown(t *testing.T, points ...opener) {
	t.Helper()
	if lost := checkExcerpt(t, analyze.Options{}, points...); len(lost) > 0 {
		t.Errorf("the excerpt no longer shows %v", lost)
	}
}

func TestEveryCommittedCapture(t *testing.T) {
	names := must(filepath.Glob(pcaps + "/*/*/*.pcap*"))
	if len(names) < 30 {
		t.Fatalf("found only %v", names)
	}
	for _, name := range names {
		t.Run(name[len(pcaps)+1:], func(t *testing.T) { wantAllShown(t, file(name)) })
	}
}

func TestEveryCommittedPair(t *testing.T) {
	for _, b := range must(filepath.Glob(pcaps + "/*/*/b.pcap.gz")) {
		dir := filepath.Dir(b)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			// Nothing answers a lost UC packet, so in an excerpt it cannot be told from one left out.
			lost := checkExcerpt(t, analyze.Options{}, file(filepath.Join(dir, "a.pcap.gz")), file(b))
			if len(lost) > 0 && !strings.HasPrefix(filepath.Base(dir), "uc-loss") {
				t.Errorf("the excerpt no longer shows %v", lost)
			}
		})
	}
}

func TestEveryIncident(t *testing.T) {
	for _, incident := range scenario.Incidents() {
		t.Run(incident.Name, func(t *testing.T) { wantAllShown(t, played(incident.Scenario)...) })
	}
}

// tangle has faults so close together that most cuts fall inside one.
func tangle(seed uint64, points int) scenario.Scenario {
	s := scenario.Scenario{Seed: seed, Duration: time.Millisecond, Hops: scenario.Path(points + 1), Flows: []scenario.Flow{{
		Connections: 2, IPv6: seed%2 == 0, Timeout: 6,
		Work: scenario.Work{Ops: []scenario.Op{scenario.Write, scenario.Read, scenario.Send}, Size: 1024, MaxSize: 32 << 10},
	}}}
	for i := range points {
		s.Points = append(s.Points, scenario.Point{Name: fmt.Sprint(i), Snap: 128, Faults: []scenario.Fault{{Do: scenario.Drop, OneIn: 300}}})
	}
	hop := &s.Hops[int(seed)%len(s.Hops)]
	hop.Forward.Faults = []scenario.Fault{{Do: scenario.Drop, OneIn: 150}, {Do: scenario.Reorder, By: 2 * time.Microsecond, OneIn: 150}}
	hop.Reverse.Faults = []scenario.Fault{{Do: scenario.Drop, OneIn: 100}}
	return s
}

func TestTangledFaultsNeverGainOne(t *testing.T) {
	const tangles = 15
	for seed := range uint64(tangles) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			// With few rows the result drops most events, as it does on a large capture.
			options := analyze.Options{Rows: []int{0, 0, 3}[seed%3]}
			if lost := checkExcerpt(t, options, played(tangle(seed, 1+int(seed%5/4)))...); len(lost) > 0 {
				t.Logf("no longer shown: %v", lost)
			}
		})
	}
}

func TestLossAmongManyPairs(t *testing.T) {
	s := scenario.Scenario{
		Seed: 1, Duration: time.Millisecond, Hops: scenario.Path(3), Isolated: true,
		Points: []scenario.Point{{Name: "a", Snap: 128}, {Name: "b", Snap: 128}},
		Flows: []scenario.Flow{{
			Connections: 36, Near: scenario.Hosts(6), Far: scenario.Hosts(6), Timeout: 8,
			Work: scenario.Work{Ops: []scenario.Op{scenario.Write}, Size: 16 << 10},
		}},
	}
	s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 100}}
	wantAllShown(t, played(s)...)

	// One point has a finding for each pair, which is more than an excerpt takes.
	r := reportOn(t, analyze.Options{}, played(s)[1])
	if excerpt := cut(t, r, played(s)[1]); len(excerpt.LeftOut) == 0 {
		t.Errorf("of %d findings, the excerpt claims to leave out none", len(r.Findings))
	}
}

func TestExcerptIsSmall(t *testing.T) {
	b := file(pcaps + "/softroce/write-loss/b.pcap.gz")
	r := reportOn(t, analyze.Options{}, b)
	if got := cut(t, r, b).Frames(0); got == 0 || uint64(got) > r.Totals.Frames/4 {
		t.Errorf("the excerpt has %d of %d frames", got, r.Totals.Frames)
	}
}

func TestChangedInputIsRefused(t *testing.T) {
	r := reportOn(t, analyze.Options{}, file(pcaps+"/softroce/write-loss/b.pcap.gz"))
	for _, other := range []string{"ud-clean", "corruption"} {
		_, err := evidence.Cut(t.Context(), r, func(ctx context.Context, _ report.Point) (capture.Source, error) {
			return file(pcaps + "/softroce/" + other + "/b.pcap.gz")(ctx)
		})
		if !errors.Is(err, report.ErrChanged) {
			t.Errorf("with %s in its place: %v, want ErrChanged", other, err)
		}
	}
}
