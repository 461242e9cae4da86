package main

import (
	"cmp"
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
	"github.com/roce-pcap/roce-pcap/internal/demo"
	"github.com/roce-pcap/roce-pcap/internal/demoticket"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/triage"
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
			d := &demoFlags{flags: flags}
			flags.StringVar(&d.folder, "save", "", "keep the captures in `DIR`, and print the command that reads them")
			d.output, d.analysis = addOutputFlags(flags), addAnalyzeFlags(flags)
			d.output.addEvidenceFlag(flags)
			addPointsFlag(flags, &d.analysis.points)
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

// ticketIncident is the name of the demo that makes a whole ticket.
const ticketIncident = "ticket"

func listIncidents() error {
	incidents := append(demo.Incidents(), demo.Incident{Name: ticketIncident, Story: demoticket.Story})
	page, width := render.NewPage(styleOf(os.Stdout)), 0
	for _, incident := range incidents {
		width = max(width, len(incident.Name))
	}
	for _, incident := range incidents {
		page.Paragraph(render.Bold, fmt.Sprintf("%-*s  ", width, incident.Name), incident.Story)
	}
	_, err := os.Stdout.Write(page.Bytes())
	return err
}

type demoFlags struct {
	flags    *pflag.FlagSet
	folder   string
	output   *outputFlags
	analysis *analyzeFlags
}

func (d *demoFlags) run(ctx context.Context, args []string) error {
	incidents := demo.Incidents()
	i := slices.IndexFunc(incidents, func(in demo.Incident) bool { return len(args) == 0 || in.Name == args[0] })
	switch {
	case len(args) > 1:
		return usagef("demo takes one incident, and got %d", len(args))
	case i < 0 && args[0] != ticketIncident:
		return usagef("no incident %q; '%s demo --list' names them", args[0], program)
	case d.folder != "": // first, since the report may go there too
		if err := os.MkdirAll(d.folder, 0o777); err != nil {
			return err
		}
	}
	if i < 0 {
		return d.runTicket(ctx)
	}
	return d.runIncident(ctx, incidents[i])
}

func (d *demoFlags) runIncident(ctx context.Context, in demo.Incident) error {
	added := slices.DeleteFunc(in.Flags, func(flag string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		return d.flags.Changed(name)
	})
	if err := cmp.Or(d.flags.Parse(added), d.output.check(nil), d.analysis.prepare()); err != nil {
		return err
	}
	captures, truth := in.Play()
	job := d.analysis.job("analyze")
	if len(captures) > 1 {
		job.Command = "compare"
	}
	var files []demoticket.File
	again := []string{job.Command}
	for _, c := range captures {
		set := compare.Capture{Files: []string{c.File}, Open: func(context.Context, []string) (capture.Source, error) { return c.Source(), nil }}
		if len(captures) > 1 {
			set.Name = c.Point
		}
		job.CaptureSets = append(job.CaptureSets, set)
		files = append(files, demoticket.File{Name: c.File, Write: func(w io.Writer) error { return c.Write(w, simulated(in.Story)) }})
		again = append(again, human.ShellWord(filepath.Join(d.folder, c.File)))
	}
	if err := d.introduce(in.Story+". "+truth, files, append(again, added...), added); err != nil {
		return err
	}
	r, err := d.output.run(ctx, job)
	if err != nil {
		return err
	}
	d.output.reopen = func(p report.Point) (capture.Source, error) {
		return captures[slices.IndexFunc(captures, func(c demo.Capture) bool { return c.File == p.Capture.Inputs[0].Name })].Source(), nil
	}
	return d.output.write(ctx, r)
}

// runTicket makes up a ticket and triages it as one archive.
func (d *demoFlags) runTicket(ctx context.Context) error {
	t := demoticket.New()
	files := t.Files(simulated(demoticket.Story))
	story := fmt.Sprintf("%s. In truth the switch dropped %s, and the queue pair is %#x.", demoticket.Story, human.Count(t.Dropped, "packet"), t.QP)
	if err := d.introduce(story, files, []string{"triage", human.ShellWord(d.folder)}, nil); err != nil {
		return err
	}
	archive, err := demoticket.Archive(files)
	if err != nil {
		return err
	}
	return runTriage(ctx, triage.Inputs{Names: []string{"-"}, Stdin: archive, StdinName: ticketIncident}, d.analysis, d.output)
}

// simulated marks a saved capture as made up, for whoever finds it later.
func simulated(story string) capture.Section {
	return capture.Section{Application: program + " demo", Comment: "Simulated: " + story + "."}
}

// introduce saves the files if --save asks for that, and tells the truth that the report should arrive at.
func (d *demoFlags) introduce(story string, files []demoticket.File, again, added []string) error {
	page := render.NewPage(styleOf(os.Stderr))
	page.Paragraph(render.Cyan, "Simulated: ", story)
	if d.folder != "" {
		if err := d.save(files); err != nil {
			return err
		}
		page.Line(render.Plain, "Saved. To read it again, run: %s %s", program, strings.Join(again, " "))
	} else if len(added) > 0 {
		page.Line(render.Plain, "Judged with %s", strings.Join(added, " "))
	}
	page.Blank()
	_, _ = os.Stderr.Write(page.Bytes())
	return nil
}

// save overwrites nothing without --force: real files have such names too.
func (d *demoFlags) save(files []demoticket.File) error {
	for _, file := range files {
		if path := filepath.Join(d.folder, file.Name); exists(path) && !d.output.force {
			return fmt.Errorf("%s exists already; --save to another folder, or give --force", path)
		}
	}
	for _, file := range files {
		if err := safefile.Write(filepath.Join(d.folder, file.Name), safefile.Shared, file.Write); err != nil {
			return err
		}
	}
	return nil
}
