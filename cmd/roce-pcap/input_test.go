package main

import (
	"testing"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
)

func TestSpeedsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]uint64{
		"100G": 100e9, "400g": 400e9, "100GbE": 100e9, "100GE": 100e9, "2.5 Gb/s": 2.5e9, "100000Mb/s": 100e9,
		"200 Gb/sec": 200e9, "25Gbps": 25e9, "1.6T": 1.6e12, "100e9": 100e9,
		"100": 0, "": 0, "G": 0, "-1G": 0, "NaNG": 0, "fast": 0,
	} {
		if got, err := parseSpeed(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
}

func TestMoments(t *testing.T) {
	at := time.Date(2026, 1, 31, 2, 0, 0, 0, time.UTC)
	for text, want := range map[string]analyze.Moment{
		"1.5s": {Offset: 1500 * time.Millisecond}, "0.25": {Offset: 250 * time.Millisecond}, "20us": {Offset: 20 * time.Microsecond},
		"2026-01-31T02:00:00Z": {At: at}, "2026-01-31 03:00:00+01:00": {At: at}, "1769824800": {At: at},
	} {
		if got, err := parseMoment(text); err != nil || got.Offset != want.Offset || !got.At.Equal(want.At) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1s", "02:00", "soon"} {
		if _, err := parseMoment(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestQueuePairNumbers(t *testing.T) {
	for text, want := range map[string]uint32{"291": 291, "0x123": 291, "0X000123": 291, "0291": 291, "0x1000000": 0, "qp": 0} {
		if got, err := parseQP(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: %d, %v", text, got, err)
		}
	}
}

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{"100GbE", "1.5s", "2026-01-31T02:00:00Z", "0x11a", "10.0.0.0/24", "fe80::1%eth0", "26", "all"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if speed, err := parseSpeed(text); err == nil && speed < 1e6 {
			t.Errorf("speed %d", speed)
		}
		if moment, err := parseMoment(text); err == nil && moment.Offset < 0 {
			t.Errorf("offset %v", moment.Offset)
		}
		if qp, err := parseQP(text); err == nil && qp >= 1<<24 {
			t.Errorf("queue pair %d", qp)
		}
		if network, err := parseNetwork(text); err == nil && !network.Contains(network.Addr()) {
			t.Errorf("network %v", network)
		}
		if dscp, err := parseDSCP(text); err == nil && dscp > 63 {
			t.Errorf("DSCP %d", dscp)
		}
		if rows, err := parseRows(text); err == nil && rows < 1 {
			t.Errorf("%d rows", rows)
		}
	})
}
