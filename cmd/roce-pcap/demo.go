package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

func demoCommand() command {
	return command{
		name:    "demo",
		args:    "[INCIDENT]",
		summary: "Simulate an incident and analyse it",
		about: `Simulates RoCE hosts on a faulty fabric, and reads the frames as analyze does, or as compare does
if the incident has several capture points. It needs no capture, privilege or RDMA device, and takes
the flags of those commands. The default incident is loss.

What the simulator did goes to standard error, so that you can hold the report against it.`,
		examples: []example{
			{"packet loss, beside frames that only the capture missed", "roce-pcap demo"},
			{"the other incidents", "roce-pcap demo --list"},
			{"find the guilty hop, as a web page", "roce-pcap demo three-points --format html -o report.html"},
			{"keep the capture, to open it in Wireshark", "roce-pcap demo pfc-storm --save storm"},
		},
		setup: func(flags *pflag.FlagSet) action {
			list := flags.Bool("list", false, "name the incidents, and do nothing else")
			d := &demo{flags: flags}
			flags.StringVar(&d.folder, "save", "", "keep the captures in `DIR`, and print the command that reads them")
			d.output, d.analysis = addOutputFlags(flags), addAnalyzeFlags(flags)
			d.output.addEvidenceFlag(flags)
			d.output.trace = addTraceFlag(flags, d.analysis.input)
			return func(ctx context.Context, args []string) error {
				if *list {
					return listIncidents()
				}
				return d.run(ctx, args)
			}
		},
	}
}

func listIncidents() error {
	page, width := report.NewPage(styleOf(os.Stdout)), 0
	for _, incident := range scenario.Incidents() {
		width = max(width, len(incident.Name))
	}
	for _, incident := range scenario.Incidents() {
		page.Paragraph(report.Bold, fmt.Sprintf("%-*s  ", width, incident.Name), incident.Story)
	}
	_, err := os.Stdout.Write(page.Bytes())
	return err
}

// demo is one run of the demo command.
type demo struct {
	flags    *pflag.FlagSet
	folder   string
	output   *outputFlags
	analysis *analyzeFlags

	scenario.Incident
}

func (d *demo) run(ctx context.Context, args []string) error {
	if len(args) == 1 && args[0] == ticketIncident {
		return d.runTicket(ctx)
	}
	if err := d.choose(args); err != nil {
		return err
	}
	if d.folder != "" { // first, since the report may go there too
		if err := os.MkdirAll(d.folder, 0o777); err != nil {
			return err
		}
	}
	if err := d.output.check(nil); err != nil {
		return err
	}
	if err := d.analysis.prepare(); err != nil {
		return err
	}
	if err := d.save(); err != nil {
		return err
	}
	d.introduce()
	r, err := d.report(ctx)
	if err != nil {
		return err
	}
	d.output.reopen = func(p report.Point) (capture.Source, error) {
		// The one point of an analysis has no name.
		i := slices.IndexFunc(d.Scenario.Points, func(point scenario.Point) bool { return point.Name == p.Name })
		return d.Scenario.Source(max(i, 0)), nil
	}
	return d.output.write(ctx, r)
}

// choose finds the incident, and sets those of its flags that the user has not.
func (d *demo) choose(args []string) error {
	incidents := scenario.Incidents()
	i := slices.IndexFunc(incidents, func(in scenario.Incident) bool { return len(args) == 0 || in.Name == args[0] })
	switch {
	case len(args) > 1:
		return usagef("demo takes one incident, and got %d", len(args))
	case i < 0:
		return usagef("no incident %q; '%s demo --list' names them", args[0], program)
	}
	d.Incident = incidents[i]
	d.Flags = slices.DeleteFunc(d.Flags, func(flag string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		return d.flags.Changed(name)
	})
	return d.flags.Parse(d.Flags)
}

func (d *demo) report(ctx context.Context) (*report.Report, error) {
	s, job := d.Scenario, d.analysis.job("analyze")
	if len(s.Points) > 1 {
		job.Command = "compare"
	}
	for i, p := range s.Points {
		job.Points = append(job.Points, compare.Point{Name: p.Name, Open: func(context.Context) (capture.Source, error) { return s.Source(i), nil }})
	}
	return d.output.run(ctx, job)
}

// introduce tells the story, and the truth that the report should arrive at.
func (d *demo) introduce() {
	ledger := d.Scenario.Ledger()
	var missed uint64
	for _, point := range ledger.Points {
		missed += point.CaptureMissed.Most
	}
	story := d.Story + "."
	if missed > 0 {
		story += fmt.Sprintf(" In truth the network lost %s, and the capture missed %s.", human.Count(ledger.Dropped, "packet"), human.Number(missed))
	}
	page := report.NewPage(styleOf(os.Stderr))
	page.Paragraph(report.Cyan, "Simulated: ", story)
	if d.folder != "" {
		page.Line(report.Plain, "Saved. To read it again, run: %s", d.commandLine())
	} else if len(d.Flags) > 0 {
		page.Line(report.Plain, "Judged with %s", strings.Join(d.Flags, " "))
	}
	page.Blank()
	_, _ = os.Stderr.Write(page.Bytes())
}

// commandLine returns the real command that reads the saved captures.
func (d *demo) commandLine() string {
	words := []string{program, "analyze"}
	if len(d.Scenario.Points) > 1 {
		words[1] = "compare"
	}
	for _, point := range d.Scenario.Points {
		words = append(words, human.ShellWord(filepath.Join(d.folder, point.FileName())))
	}
	return strings.Join(append(words, d.Flags...), " ")
}

// section marks a saved capture as made up, for whoever finds it later.
func (d *demo) section() capture.Section {
	return capture.Section{Application: program + " demo", Comment: "Simulated: " + d.Story + "."}
}

// save writes the captures if --save asks for it. Their names are ones that
// real captures have too, so it overwrites none.
func (d *demo) save() error {
	if d.folder == "" {
		return nil
	}
	for _, point := range d.Scenario.Points {
		if path := filepath.Join(d.folder, point.FileName()); exists(path) && !d.output.force {
			return fmt.Errorf("%s exists already; --save to another folder, or give --force", path)
		}
	}
	for i, point := range d.Scenario.Points {
		err := safefile.Write(filepath.Join(d.folder, point.FileName()), safefile.Shared, func(w io.Writer) error { return d.Scenario.Save(w, i, d.section()) })
		if err != nil {
			return err
		}
	}
	return nil
}
