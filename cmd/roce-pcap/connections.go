package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

func connectionsCommand() command {
	return command{
		name:    "connections",
		args:    "FILE...",
		summary: "List every connection, sorted by any column",
		about: `Prints a row for each connection, the worst first. A row points the way that the data flows, and its qp
is the destination's. limit names the state that took most of its time, and each state has a column
with its share. Figures sort from the highest down.

The columns are ` + strings.Join(report.ColumnNames(), ", ") + ".",
		examples: []example{
			{"every connection, the worst first", "roce-pcap connections capture.pcap --link-speed 400G"},
			{"the ten that wait longest for their ACKs", "roce-pcap connections capture.pcap --sort ack --top 10"},
			{"the slowest, with their whole account", "roce-pcap connections capture.pcap --sort goodput --reverse --columns all"},
		},
		setup: func(flags *pflag.FlagSet) action {
			c := &connectionsFlags{}
			flags.StringVar(&c.format, "format", "text", "write the list as `FORMAT`: text, markdown, or json for the whole report")
			flags.StringVar(&c.list.SortBy, "sort", "", "sort by `COLUMN`, and show it")
			flags.BoolVar(&c.list.Reverse, "reverse", false, "turn the order round")
			flags.UintVar(&c.list.Top, "top", 0, "keep only the first `N` rows")
			flags.StringSliceVar(&c.list.Columns, "columns", nil, "show the `COLUMNS` in this list, or \"all\"")
			c.analysis = addInputFlags(flags)
			flags.Var(singleValue(&c.analysis.options.LinkSpeed, parseSpeed), "link-speed", "the link's `SPEED`, such as 100G, which tells a full link from pacing")
			c.analysis.options.Rows = math.MaxInt32
			return c.run
		},
	}
}

type connectionsFlags struct {
	format   string
	list     report.ConnectionList
	analysis *analyzeFlags
}

func (f *connectionsFlags) check() error {
	if !slices.Contains([]string{"text", "markdown", "json"}, f.format) {
		return usagef("--format %q: want text, markdown or json", f.format)
	}
	if err := f.list.Check(); err != nil {
		return usagef("%v", err)
	}
	return f.analysis.check()
}

func (f *connectionsFlags) run(ctx context.Context, names []string) error {
	if err := f.check(); err != nil {
		return err
	}
	r, err := f.analysis.files(ctx, names)
	if err != nil {
		return err
	}
	if r.Command = "connections"; r.Result == nil {
		return errors.New("the files are several capture points; name those of one")
	}
	f.list.Arrange(r)
	catchBrokenPipe()
	if err := f.write(r); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil // the reader has seen enough
}

func (f *connectionsFlags) write(r *report.Report) error {
	if f.format == "json" {
		w := bufio.NewWriter(os.Stdout)
		return cmp.Or(report.JSON(w, r), w.Flush())
	}
	if gaps := r.Verdict.Coverage.Gaps; len(r.Connections) == 0 {
		warn("no RoCE connection in %s; analyze says why", human.Count(r.Totals.Frames, "frame"))
		return nil
	} else if len(gaps) > 0 {
		warn("note that %s", gaps[0].Why)
	}
	style := styleOf(os.Stdout)
	if f.format == "markdown" {
		style.Medium = render.Ticket
	}
	return f.list.Write(os.Stdout, r, style)
}
