package main

import (
	"testing"
	"time"
)

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"4": 4096, "4b": 4, "1.5k": 1500, "100MB": 100e6, "64MiB": 64 << 20, "2 GiB": 2 << 30,
		"": 0, "0": 0, "-1": 0, "MB": 0, "4bit": 0, "4 parsecs": 0, "1e30": 0, "NaN": 0, "inf": 0,
	} {
		if got, ok := parseSize(text, 1024); ok != (want > 0) || ok && got != want {
			t.Errorf("%q: got %d, %v; want %d", text, got, ok, want)
		}
	}
}

func TestParseInstant(t *testing.T) {
	now := time.Date(2026, 1, 31, 23, 59, 50, 0, time.FixedZone("east", 3600))
	for text, want := range map[string]time.Duration{
		"23:59:55":             5 * time.Second,
		"23:59:50.25":          250 * time.Millisecond,
		"23:59:49":             -time.Second,
		"00:01":                70 * time.Second,
		"2026-01-31T23:00:00Z": 10 * time.Second,
		"1769900400":           10 * time.Second,
		"@1769900400.5":        10500 * time.Millisecond,
	} {
		if got, err := parseInstant(text, now); err != nil || got.Sub(now) != want {
			t.Errorf("%q: got %v, %v; want %v from now", text, got, err, want)
		}
	}
	for _, text := range []string{"", "30", "5m", "25:00", "noon", "2026-01-31", "1769900400000"} {
		if got, err := parseInstant(text, now); err == nil {
			t.Errorf("%q: got %v, want an error", text, got)
		}
	}
}

func FuzzLiveValues(f *testing.F) {
	for _, seed := range []string{"64MiB", "1.5", "14:30", "@1769900400.5", "2026-01-31T23:00:00Z", "10s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseInstant(text, time.Unix(1769900400, 0))
		var d span
		if size, ok := parseSize(text, 1e6); ok && size < 1 || d.Set(text) == nil && d <= 0 {
			t.Errorf("%q gives a size of %d or a span of %d", text, size, d)
		}
	})
}
