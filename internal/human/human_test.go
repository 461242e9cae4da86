package human_test

import (
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{human.Number(-1234567), "-1,234,567"},
		{human.Number(-123), "-123"},
		{human.Count(1, "loss"), "1 loss"},
		{human.Count(2000, "loss"), "2,000 losses"},
		{human.Count(0, "extra copy"), "0 extra copies"},
		{human.Duration(999_600), "1 ms"},
		{human.Duration(67_108_864), "67.1 ms"},
		{human.Duration(-37e9), "-37 s"},
		{human.Bytes(261_120), "261 kB"},
		{human.Rate(19.64e9), "19.6 Gb/s"},
		{human.Percent(1, 1_000_000), "<0.01%"},
		{human.Percent(999_999, 1_000_000), ">99.9%"},
		{human.Percent(0, 0), "-"},
		{human.List([]string{"a", "b", "c"}, 3), "a, b and c"},
		{human.List([]string{"a", "b", "c"}, 1), "a and 2 more"},
		{human.Safe("né\x1b[2J\n\u202e\xff.pcap"), `né\x1b[2J\n\u202e\xff.pcap`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
