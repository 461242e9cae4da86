package analyze_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/pipeline"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// recording is a source that gives the same frames as often as it is copied.
type recording struct{ records []capture.Record }

func (r *recording) Next() (*capture.Record, error) {
	if len(r.records) == 0 {
		return nil, io.EOF
	}
	next := &r.records[0]
	r.records = r.records[1:]
	return next, nil
}

func (r *recording) Inputs() []capture.Input { return []capture.Input{{Name: "recording"}} }
func (r *recording) Close() error            { return nil }

func recordOf(t testing.TB, s scenario.Scenario, most int) (r recording) {
	t.Helper()
	source := s.Source(len(s.Points) - 1)
	defer source.Close()
	for len(r.records) < most {
		record, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatal(err)
		}
		kept := *record
		kept.Data = slices.Clone(kept.Data[:min(len(kept.Data), 400)])
		r.records = append(r.records, kept)
	}
	return r
}

// sameOnAnyShards holds Run, on several numbers of shards, to the result of Add. It returns that.
func sameOnAnyShards(t *testing.T, frames recording, options analyze.Options) *analyze.Result {
	t.Helper()
	lines := func(r *analyze.Result) []string {
		text, err := json.MarshalIndent(r, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(string(text), "\n")
	}
	a, decoder := analyze.New(options), decode.NewDecoder(decode.Options{})
	err := pipeline.Each(t.Context(), new(frames), decoder, func(_ *capture.Record, p *decode.Packet) error {
		a.Add(p)
		return nil
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	alone := a.Result()
	alone.Describe(frames.Inputs(), decoder)
	want := lines(alone)
	for _, shards := range []int{1, 2, 8} {
		r, err := analyze.RunOn(t.Context(), new(frames), options, shards)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range lines(r) {
			if line != want[i] {
				t.Fatalf("%d shards give %s where one frame at a time gives\n%s", shards, line, strings.Join(want[max(i-12, 0):i+1], "\n"))
			}
		}
	}
	return alone
}

// busyFabric has many pairs of hosts, with every kind of trouble and many connections that are just alike.
func busyFabric(seed uint64) scenario.Scenario {
	s := scenario.Scenario{
		Seed: seed, Speed: 100 * scenario.Gbps, Isolated: true, Hops: scenario.Path(2), Points: []scenario.Point{{Snap: 128}},
		Flows: []scenario.Flow{{
			Connections: 120, Near: scenario.Hosts(6), Far: scenario.Hosts(5), MTU: 1024, VLAN: 7,
			Work: scenario.Work{Ops: []scenario.Op{scenario.Write, scenario.Send, scenario.Read}, Size: 8192, Messages: 12},
		}},
	}
	s.Hops[0].Forward.Faults = []scenario.Fault{
		{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 300}, {Do: scenario.MarkCE, Kinds: scenario.Data, OneIn: 40},
	}
	s.Hops[1].Forward.Faults = []scenario.Fault{{Do: scenario.Drop, Kinds: scenario.Data, OneIn: 500}}
	s.Hops[1].Forward.Pause = scenario.Pause{From: 50 * time.Microsecond, For: 30 * time.Microsecond, Every: 100 * time.Microsecond, Repeats: 8}
	s.Points[0].Faults = []scenario.Fault{{Do: scenario.Drop, OneIn: 400}}
	return s
}

func TestShardsDoNotChangeTheResult(t *testing.T) {
	frames := recordOf(t, busyFabric(1), 15_000)
	whole := sameOnAnyShards(t, frames, analyze.Options{LinkSpeed: 100e9})
	if whole.Totals.LossesBefore == 0 || whole.Totals.CNP == 0 || len(whole.PFC) == 0 || len(whole.Flows) < 16 {
		t.Fatalf("the fabric is too quiet to show much: %+v", whole.Totals)
	}
	t.Run("few rows", func(t *testing.T) {
		if r := sameOnAnyShards(t, frames, analyze.Options{Rows: 7}); r.Omitted.Events == 0 || r.Omitted.Connections == 0 {
			t.Errorf("nothing was cut: %+v", r.Omitted)
		}
	})
	t.Run("a full table", func(t *testing.T) {
		if r := sameOnAnyShards(t, frames, analyze.Options{MaxConnections: 50}); r.Omitted.UntrackedFrames == 0 {
			t.Error("the table had room")
		}
	})
	t.Run("a selection", func(t *testing.T) {
		qps := []uint32{whole.Connections[0].DstQP, whole.Connections[9].DstQP}
		r := sameOnAnyShards(t, frames, analyze.Options{QPs: qps, From: analyze.Moment{Offset: 20 * time.Microsecond}})
		if r.Totals.Unselected == 0 || r.Totals.RoCEFrames == 0 {
			t.Errorf("nothing was selected, or all: %+v", r.Totals)
		}
	})
}

func TestShardsShareTheLimitOfTallies(t *testing.T) {
	const limit, past, sourceAt = 1 << 16, 100, 14 + 4 + 12
	records := recordOf(t, busyFabric(1), 5000).records
	ack := records[slices.IndexFunc(records, func(r capture.Record) bool { return r.Length == 14+4+20+8+12+4+4 })]
	var frames recording
	for i := range uint32(limit + past) { // a new source spoils the ICRC, which is one event
		r := ack
		r.ID, r.Data = capture.NewFrameID(0, uint64(i+1)), slices.Clone(ack.Data)
		binary.BigEndian.PutUint32(r.Data[sourceAt:], 100<<24|64<<16+i)
		frames.records = append(frames.records, r)
	}
	for _, shards := range []int{1, 8} {
		r, err := analyze.RunOn(t.Context(), new(frames), analyze.Options{}, shards)
		if err != nil {
			t.Fatal(err)
		} else if r.Unjudged.Events != past {
			t.Errorf("%d shards leave %d events out of the tallies, want %d", shards, r.Unjudged.Events, past)
		}
	}
}

func TestShardsAgreeOnOddCaptures(t *testing.T) {
	for name, change := range map[string]func(n int, r capture.Record, random *rand.Rand) []capture.Record{
		"coarse stamps that turn fine": func(n int, r capture.Record, _ *rand.Rand) []capture.Record {
			r.Time -= r.Time % [...]int64{100_000, 1000, 1}[min(n/3000, 2)]
			return []capture.Record{r}
		},
		"a clock that steps back": func(n int, r capture.Record, _ *rand.Rand) []capture.Record {
			r.Time -= int64(n/3000) * int64(time.Second)
			return []capture.Record{r}
		},
		"every frame twice": func(_ int, r capture.Record, _ *rand.Rand) []capture.Record { return []capture.Record{r, r} },
		"damage": func(_ int, r capture.Record, random *rand.Rand) []capture.Record {
			if random.IntN(30) == 0 {
				r.Data[random.IntN(min(len(r.Data), 62))] ^= 1 << random.IntN(8)
			}
			return []capture.Record{r}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var odd recording
			random := rand.New(rand.NewPCG(1, 2))
			for n, r := range recordOf(t, busyFabric(2), 8000).records {
				odd.records = append(odd.records, change(n, r, random)...)
			}
			for i := range odd.records {
				odd.records[i].ID = capture.NewFrameID(0, uint64(i+1))
			}
			sameOnAnyShards(t, odd, analyze.Options{LinkSpeed: 100e9, Rows: 50})
		})
	}
}

func TestShardsAgreeOnEveryIncident(t *testing.T) {
	for _, incident := range scenario.Incidents() {
		t.Run(incident.Name, func(t *testing.T) {
			sameOnAnyShards(t, recordOf(t, incident.Scenario, 5000), analyze.Options{})
		})
	}
}

func TestObserveSeesEveryFrameAndMayEndTheRun(t *testing.T) {
	frames, seen := recordOf(t, busyFabric(3), 6000), uint64(0)
	enough := errors.New("enough")
	_, err := analyze.RunOn(t.Context(), &frames, analyze.Options{Observe: func(packets []decode.Packet) error {
		for i := range packets {
			if seen++; packets[i].Frame.Number() != seen {
				return fmt.Errorf("frame %d came in place %d", packets[i].Frame.Number(), seen)
			} else if seen == 4000 {
				return enough
			}
		}
		return nil
	}}, 4)
	if !errors.Is(err, enough) || seen != 4000 {
		t.Errorf("after %d frames: %v", seen, err)
	}
}
