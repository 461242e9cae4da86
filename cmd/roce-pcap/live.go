package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

const (
	// minSnapLength holds an Ethernet header.
	minSnapLength = 14
	// maxBufferSize keeps the ring within the kernel's 32-bit arithmetic.
	maxBufferSize = 2 << 30
)

// deviceFlags say how to read a device, on capture and watch.
type deviceFlags struct {
	snap, buffer  string
	noPromiscuous bool
	given         live.Options
}

func addDeviceFlags(flags *pflag.FlagSet) *deviceFlags {
	d := &deviceFlags{}
	flags.StringVarP(&d.snap, "snaplen", "s", "headers", "keep `BYTES` of each frame; 0 keeps it all, users' data too")
	flags.BoolVar(&d.given.StorageHeaders, "storage-headers", false, "also keep the command headers of NVMe-oF and RPC over RDMA, and no user data")
	flags.StringVarP(&d.buffer, "buffer-size", "B", "64MiB", "let `SIZE` of frames wait to be read; a bare number is KiB")
	flags.BoolVarP(&d.noPromiscuous, "no-promiscuous-mode", "p", false, "do not put the netdev in promiscuous mode")
	flags.BoolVar(&d.given.HardwareTime, "hardware-time", false, "have a netdev stamp the frames it receives, if it can")
	addHostFlags(flags, &d.given)
	return d
}

// addHostFlags declares the flags that say how to reach a device.
func addHostFlags(flags *pflag.FlagSet, o *live.Options) {
	flags.Var(singleValue(&o.Backend, parseBackend), "backend", "sniff a hardware RDMA device with `NAME`: verbs (the default) or libpcap")
	flags.StringVar(&o.Sysfs, "sysfs", sysfs.Root, "read sysfs from `DIR`")
}

func parseBackend(name string) (string, error) {
	if name != live.VerbsBackend && name != live.LibpcapBackend {
		return "", errors.New("want verbs or libpcap")
	}
	return name, nil
}

// options checks the flags. filter holds the words of a libpcap expression, and port is --port.
func (d *deviceFlags) options(filter []string, port uint16) (live.Options, error) {
	o := d.given
	o.Filter, o.Promiscuous, o.Port = strings.Join(filter, " "), !d.noPromiscuous, port
	switch snap, err := strconv.Atoi(d.snap); {
	case d.snap == "headers":
	case err == nil && snap == 0:
		o.SnapLength = live.MaxSnapLength
	case err == nil && snap >= minSnapLength:
		o.SnapLength = min(snap, live.MaxSnapLength)
	default:
		return o, usagef("-s %q: want headers, 0 for whole frames, or at least %d bytes", d.snap, minSnapLength)
	}
	if o.StorageHeaders && o.SnapLength != 0 {
		return o, usagef("--storage-headers adds to the headers that are kept, so it does not go with -s")
	}
	size, ok := parseSize(d.buffer, 1<<10)
	if !ok || size >= maxBufferSize {
		return o, usagef("-B %q: want a size under 2GiB, such as 256MiB", d.buffer)
	}
	o.BufferSize = int(size)
	return o, nil
}

// parseSize reads a positive size such as 500k, 1.5GB or 64MiB. A number with no unit counts in bare bytes.
func parseSize(text string, bare float64) (int64, bool) {
	number := strings.TrimRight(strings.ToLower(text), "kmgib ")
	unit := strings.TrimSpace(strings.ToLower(text)[len(number):])
	scale := map[string]float64{
		"": bare, "b": 1, "k": 1e3, "kb": 1e3, "m": 1e6, "mb": 1e6, "g": 1e9, "gb": 1e9,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[unit]
	value, err := strconv.ParseFloat(number, 64)
	value *= scale
	return int64(value), err == nil && value >= 1 && value < math.MaxInt64
}

// span is a flag's positive length of time: 90s, 1m30s, or a bare number of seconds.
type span time.Duration

func (s *span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return "0"
	}
	return time.Duration(*s).String()
}

func (s *span) Set(text string) error {
	d, err := time.ParseDuration(text)
	if _, notBare := strconv.ParseFloat(text, 64); notBare == nil {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d <= 0 {
		return errors.New("want a time such as 10s, 500ms or 5m")
	}
	*s = span(d)
	return nil
}

// parseStart reads --start-at, which may be empty.
func parseStart(text string) (time.Time, error) {
	at, err := parseInstant(text, time.Now())
	if err != nil && text != "" {
		return at, usagef("--start-at %q: %v", text, err)
	}
	return at, nil
}

// parseInstant reads RFC 3339, Unix seconds, or the nearest such time of day. The
// nearest may have passed: a node that is a second late must not wait for tomorrow.
func parseInstant(text string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return at, nil
	}
	// A small number is a mistake for a delay, not a day in 1970.
	const earliestUnix = 1e9 * time.Second
	if since, err := time.ParseDuration(strings.TrimPrefix(text, "@") + "s"); err == nil && since >= earliestUnix {
		return time.Unix(0, int64(since)), nil
	}
	for _, layout := range []string{time.TimeOnly, "15:04"} {
		clock, err := time.Parse(layout, text)
		if err != nil {
			continue
		}
		var nearest time.Time
		for day := now.Day() - 1; day <= now.Day()+1; day++ {
			at := time.Date(now.Year(), now.Month(), day, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), now.Location())
			if at.Sub(now).Abs() < nearest.Sub(now).Abs() {
				nearest = at
			}
		}
		return nearest, nil
	}
	return time.Time{}, fmt.Errorf("want a time of day (14:30:00), RFC 3339 (%s) or Unix seconds (%d)", now.Format(time.RFC3339), now.Unix())
}

// liveContext also ends when the terminal hangs up, unless nohup says otherwise. It catches a broken pipe too.
func liveContext(ctx context.Context) (context.Context, context.CancelFunc) {
	catchBrokenPipe()
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

// console is standard error, for a capture's progress and its account.
func console() recorder.Console {
	return recorder.Console{Out: os.Stderr, Style: styleOf(os.Stderr), Redraws: redraws(os.Stderr), Warn: warn}
}

// redraws reports whether f is a terminal that can move its cursor.
func redraws(f *os.File) bool { return isTerminal(f) && os.Getenv("TERM") != "dumb" }
