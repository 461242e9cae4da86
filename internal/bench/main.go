// Command bench measures a roce-pcap binary against its speed and memory
// targets. It exits 1 for a wrong answer or too much memory, and only reports a
// missed ratio of times, which shared cores can cause. docs/performance.md gives the method.
//
//	go run ./internal/bench [FLAGS] BINARY
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

// part is one group of measurements. To add one, write its function in a file
// of its own, and list it in parts.
type part struct {
	name string
	run  func(*bench)
}

func parts() []part {
	return []part{
		{"headers", headers},
		{"mirrors", mirrors},
		{"long", long},
		{"full", fullFrames},
		{"qps", crowded},
		{"compare", comparePoints},
		{"points", manyPoints},
		{"collector", collector},
		{"hard", hardCaptures},
		{"live", liveCapture},
		{"fleet", mergeFleet},
		{"logs", triageLogs},
	}
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == meterFlag {
		os.Exit(meter(os.Args[2:]))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b, err := run(ctx)
	stop()
	switch {
	case err != nil:
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	case b.misses > 0:
		fmt.Printf("\n%d failed, and %d slower than the target\n", b.misses, b.slow)
		os.Exit(1)
	case b.slow > 0:
		fmt.Printf("\n%d slower than the target\n", b.slow)
	}
}

func run(ctx context.Context) (b *bench, err error) {
	var names []string
	for _, p := range parts() {
		names = append(names, p.name)
	}
	b = &bench{ctx: ctx, out: os.Stdout}
	only := pflag.StringSlice("only", names, "run these `PARTS`")
	pflag.Float64Var(&b.scale, "scale", 1, "multiply the size of every input by `FACTOR`")
	pflag.IntVar(&b.runs, "runs", 9, "time each command `N` times, and take the median")
	pflag.StringVar(&b.dir, "keep", "", "keep the inputs in `DIR`, and reuse those that are there")
	pflag.StringVar(&b.baseline, "baseline", "", "also time analyze and compare against an earlier `BINARY`")
	pflag.Parse()
	if pflag.NArg() != 1 || b.scale <= 0 || b.runs < 1 {
		return nil, errors.New("want one roce-pcap binary, and a positive --scale and --runs; see --help")
	}
	for _, name := range *only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("no part %q: want %s", name, strings.Join(names, ", "))
		}
	}
	if b.binary, err = filepath.Abs(pflag.Arg(0)); err != nil {
		return nil, err
	}
	for _, p := range parts() {
		if slices.Contains(*only, p.name) {
			if err := b.runPart(p); err != nil {
				return nil, fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return b, nil
}
