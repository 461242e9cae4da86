package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// bench is what a part works with.
type bench struct {
	ctx      context.Context
	out      io.Writer
	binary   string
	baseline string // another build to time against, or empty
	dir      string // for inputs
	scale    float64
	runs     int
	// misses counts wrong answers and memory above its limit, and slow the times above their target.
	misses, slow int
}

// failure is an error that ends a part, as Fatal ends a test.
type failure struct{ error }

// check ends the part if err is not nil. Only the part's own goroutine may call it.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// must is check for a call that also returns a value.
func must[T any](value T, err error) T {
	check(err)
	return value
}

// runPart gives the part a folder that goes when it ends, unless inputs are kept.
func (b *bench) runPart(p part) (err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			err = caught.error
		default:
			panic(caught)
		}
	}()
	if b.dir == "" {
		b.dir = must(os.MkdirTemp("", "roce-pcap-bench"))
		defer func() {
			_ = os.RemoveAll(b.dir)
			b.dir = ""
		}()
	}
	check(os.MkdirAll(b.dir, 0o777))
	p.run(b)
	return nil
}

// scaled returns n at the scale of this run.
func (b *bench) scaled(n int) int { return max(1, int(float64(n)*b.scale)) }

// heading says what the rows below it measure.
func (b *bench) heading(format string, args ...any) { fmt.Fprintf(b.out, "\n"+format+"\n", args...) }

// note writes a row that has no target.
func (b *bench) note(name, value string) { fmt.Fprintf(b.out, "        %-36s%s\n", name, value) }

// judge writes a row, and fails the run unless it is met.
func (b *bench) judge(name, value, target string, met bool) {
	b.row(name, value, target, met, "FAIL", &b.misses)
}

// aim is judge for a time, which is only reported.
func (b *bench) aim(name, value, target string, met bool) {
	b.row(name, value, target, met, "slow", &b.slow)
}

func (b *bench) row(name, value, target string, met bool, otherwise string, count *int) {
	verdict := "ok"
	if !met {
		verdict = otherwise
		*count++
	}
	fmt.Fprintf(b.out, "  %-6s%-36s%-32s%s\n", verdict, name, value, target)
}

// ratio sets our wall time against another's.
func (b *bench) ratio(name string, ours, theirs usage, most float64) {
	b.aim(name, timesOf(ours, theirs), fmt.Sprintf("at most %g", most), ours.Wall.Seconds() <= most*theirs.Wall.Seconds())
}

func timesOf(ours, theirs usage) string {
	return fmt.Sprintf("%.3g (%s / %s)", ours.Wall.Seconds()/theirs.Wall.Seconds(), human.Duration(int64(ours.Wall)), human.Duration(int64(theirs.Wall)))
}

const megabyte = 1_000_000

// resident judges a command's peak memory.
func (b *bench) resident(u usage, most int64) {
	b.judge("peak resident", human.Bytes(u.Resident), "at most "+human.Bytes(most), u.Resident <= most)
}

// flat judges whether memory stayed the same as the input grew. The slack is
// for the garbage collector, whose peak varies from run to run.
func (b *bench) flat(name string, small, large usage) {
	most := small.Resident + small.Resident/4 + 8*megabyte
	b.judge(name, human.Bytes(large.Resident)+" after "+human.Bytes(small.Resident), "at most "+human.Bytes(most), large.Resident <= most)
}
