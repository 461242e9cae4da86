package jsonout_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/internal/jsonout"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

func standard(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func agrees(t *testing.T, value any) {
	t.Helper()
	var want, got bytes.Buffer
	wantErr, err := standard(&want, value), jsonout.Write(&got, value)
	if (wantErr == nil) != (err == nil) {
		t.Errorf("%T: the error is %v, want %v", value, err, wantErr)
	} else if err == nil && got.String() != want.String() {
		t.Errorf("%T: %s", value, cmp.Diff(want.String(), got.String()))
	}
}

type (
	Named  struct{ Name, Other string }
	hidden struct{ Shown, unshown int }
	Tree   struct {
		*Tree
		Children []Tree
	}
	node struct {
		Next *node `json:"next,omitempty"`
	}
	byPointer struct{ N int }
	label     int
	key       string
	broken    struct{}
	row       struct {
		Address netip.Addr          `json:"address"`
		Count   uint64              `json:"count"`
		Delta   int16               `json:"delta,omitempty"`
		Rate    stats.Maybe[uint64] `json:"rate"`
		Spread  stats.Spread        `json:"spread,omitzero"`
		Counts  map[key]*uint8      `json:"counts,omitempty"`
		Skipped bool                `json:"-"`
		Named
	}
)

func (*byPointer) MarshalJSON() ([]byte, error) { return []byte(`[1,{"a":[]}]`), nil }
func (label) MarshalText() ([]byte, error)      { return []byte("a \"label\""), nil }
func (key) MarshalText() ([]byte, error)        { return []byte("not used for a key"), nil }
func (broken) MarshalJSON() ([]byte, error)     { return nil, errors.New("broken") }

func rows(n int) []row {
	one := row{Address: netip.MustParseAddr("10.0.0.1"), Count: math.MaxUint64, Delta: -3, Rate: stats.Some[uint64](7), Named: Named{Name: "a"}}
	one.Spread.Add(5)
	one.Counts = map[key]*uint8{"b": nil, "a": new(uint8), "\n": nil}
	return slices.Repeat([]row{one, {}}, n/2)
}

func TestWriteAgreesWithTheStandardLibrary(t *testing.T) {
	type empties struct {
		A []int          `json:"a,omitempty"`
		B []int          `json:"b,omitzero"`
		C *int           `json:"c,omitempty"`
		D any            `json:"d,omitempty"`
		E float64        `json:"e,omitempty"`
		F Named          `json:"f,omitempty"`
		G [1]int         `json:"g,omitempty"`
		H [1]int         `json:"h,omitzero"`
		I map[string]int `json:",omitempty"`
		J string         `json:"j,omitempty"`
	}
	type embeds struct {
		*Named
		hidden
		After int
	}
	for name, value := range map[string]any{
		"nil": nil, "true": true, "least": math.MinInt64, "number": json.Number("1e3"),
		"floats":     []float64{0, 1.5, 1e21, 1e-7, math.Copysign(0, -1)},
		"texts":      []string{"", "<a & b>", "\"", "\\", "\x1b[0m\x7f", "é\u2028", "\xff"},
		"empty":      []any{[]int{}, []int(nil), map[string]int{}, map[string]int(nil), struct{}{}, [0]int{}, (*int)(nil)},
		"bytes":      []any{[]byte("abc"), []byte(nil), [2]byte{1, 2}, json.RawMessage(`{"a":[1]}`), json.RawMessage(nil)},
		"other keys": []any{map[int][]int{10: {1}, 9: nil}, map[label]int{1: 1}},
		"marshalers": []any{label(1), byPointer{}, &byPointer{}, []byPointer{{}}, map[string]byPointer{"a": {}}, (*byPointer)(nil), time.Unix(0, 0).UTC()},
		"omitted":    []empties{{}, {A: []int{}, B: []int{}, C: new(int), D: 0, E: math.Copysign(0, -1), I: map[string]int{}}, {A: []int{0}, E: 1, J: "j"}},
		"embedded":   []embeds{{hidden: hidden{1, 2}}, {Named: &Named{Name: "a"}}},
		"recursive":  []any{node{&node{&node{}}}, Tree{Tree: &Tree{}, Children: []Tree{{}}}},
		"one name twice": struct {
			Named
			Name int
		}{},
		"tagged embedding": struct {
			Named  `json:"named"`
			hidden `json:"hidden"`
		}{},
		"rare tags": []any{
			struct {
				A int `json:"a,string"`
			}{},
			struct {
				A int `json:"a b<"`
			}{},
			struct {
				A time.Time `json:"a,omitzero"`
			}{time.Time{}.In(time.FixedZone("", 0))},
		},
		"many chunks":  rows(2000),
		"not a number": []float64{math.NaN()}, "channel": make(chan int), "failing marshaler": []broken{{}},
	} {
		t.Run(name, func(t *testing.T) { agrees(t, value) })
	}
}

// full takes one write, and counts the rest.
type full struct{ writes int }

func (f *full) Write(p []byte) (int, error) {
	if f.writes++; f.writes > 1 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestWriteStopsAtAnError(t *testing.T) {
	var disk full
	if err := jsonout.Write(&disk, rows(5000)); !errors.Is(err, io.ErrShortWrite) || disk.writes != 2 {
		t.Errorf("%v after %d writes", err, disk.writes)
	}
}

func FuzzWrite(f *testing.F) {
	for _, seed := range []string{`1`, `{}`, `[[],{},[{}]]`, `{"a":[1,null,{"b":"\\"}],"c\"{":"],:"}`, `[{"count":1,"rate":2,"Name":"é"}]`} {
		f.Add(seed)
	}
	f.Add("[" + strings.Repeat(`{"several":"chunks"},`, 5000) + "0]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, value := range []any{&text, new(any), new([]row)} {
			agrees(t, value)
			_ = json.Unmarshal([]byte(text), value) // whatever it filled in will do
			agrees(t, value)
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	value := rows(10_000)
	for name, write := range map[string]func(io.Writer, any) error{"standard": standard, "jsonout": jsonout.Write} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := write(io.Discard, value); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
