package capture_test

import (
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
)

func TestRotationAcrossAClockStep(t *testing.T) {
	type file struct {
		name  string
		times []uint32
	}
	for name, test := range map[string]struct {
		files []file
		want  string // a letter for each frame, by the file's place in the list
	}{
		"the next part begins before the first": {[]file{{"ring0", []uint32{900, 910, 20, 30}}, {"ring1", []uint32{40, 50}}}, "aaaabb"},
		"it begins inside the first":            {[]file{{"r.pcap", []uint32{10, 20, 30, 40, 15}}, {"r.pcap1", []uint32{25, 35}}}, "aaaaabb"},
		"later parts follow, named in any order": {
			[]file{{"ring10", []uint32{60, 70}}, {"ring8", []uint32{900, 910, 20, 30}}, {"ring9", []uint32{40, 50}}}, "bbbbccaa",
		},
		"a ring that has wrapped":      {[]file{{"ring0", []uint32{50, 60}}, {"ring1", []uint32{10, 20}}}, "bbaa"},
		"the halves of a TAP":          {[]file{{"port0", []uint32{10, 30, 50}}, {"port1", []uint32{20, 40}}}, "ababa"},
		"the same, with a clock step":  {[]file{{"port0", []uint32{900, 920, 10, 30}}, {"port1", []uint32{910, 930, 20}}}, "abaaabb"},
		"names that are not of a kind": {[]file{{"left", []uint32{900, 910, 20, 30}}, {"right", []uint32{40, 50}}}, "bbaaaa"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			var names []string
			for i, f := range test.files {
				names = append(names, save(t, dir, f.name, timed(string(rune('a'+i)), f.times...)))
			}
			source, err := capture.Open(t.Context(), names, capture.Options{})
			must(t, err)
			got := ""
			for _, f := range drain(t, source) {
				got += f.Data
			}
			same(t, "order", test.want, got)
		})
	}
}
