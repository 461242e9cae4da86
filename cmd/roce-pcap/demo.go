package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/demo"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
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
			d.output.addEvidenceFlag()
			d.analysis.addPointsFlag(flags)
			d.output.addTraceFlag()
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
	incidents := demo.All()
	page, width := render.NewPage(styleOf(os.Stdout)), 0
	for _, incident := range incidents {
		width = max(width, len(incident.Name))
	}
	for _, incident := range incidents {
		page.Paragraph(render.Bold, fmt.Sprintf("%-*s  ", width, incident.Name), incident.Story)
	}
	return page.Print(os.Stdout)
}

type demoFlags struct {
	flags    *pflag.FlagSet
	folder   string
	output   *outputFlags
	analysis *analyzeFlags
}

func (d *demoFlags) run(ctx context.Context, args []string) error {
	incidents := demo.All()
	i := slices.IndexFunc(incidents, func(in scenario.Incident) bool { return len(args) == 0 || in.Name == args[0] })
	switch {
	case len(args) > 1:
		return usagef("demo takes one incident, and got %d", len(args))
	case i < 0:
		return usagef("no incident %q; '%s demo --list' names them", args[0], program)
	case d.folder != "": // first, since the report may go there too
		if err := os.MkdirAll(d.folder, 0o777); err != nil {
			return err
		}
	}
	if incidents[i].Name == demo.TicketName {
		return d.runTicket(ctx, demo.Play(incidents[i]))
	}
	return d.runIncident(ctx, incidents[i])
}

func (d *demoFlags) runIncident(ctx context.Context, in scenario.Incident) error {
	added := slices.DeleteFunc(in.Flags, func(flag string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		return d.flags.Changed(name)
	})
	if err := cmp.Or(d.flags.Parse(added), d.analysis.prepare(d.output, nil)); err != nil {
		return err
	}
	scene := demo.Play(in)
	if err := d.introduce(scene, added); err != nil {
		return err
	}
	d.output.Open = scene.Open
	return d.output.report(ctx, d.analysis.job(scene.Command, scene.Points...))
}

// runTicket triages a ticket as one archive.
func (d *demoFlags) runTicket(ctx context.Context, scene *demo.Scene) error {
	if err := d.introduce(scene, nil); err != nil {
		return err
	}
	archive, err := demo.Archive(scene.Files)
	if err != nil {
		return err
	}
	return runTriage(ctx, triage.Inputs{Names: []string{"-"}, Stdin: archive, StdinName: demo.TicketName}, d.analysis, d.output)
}

// introduce saves the files if --save asks for that, and tells the truth that the report should arrive at.
func (d *demoFlags) introduce(scene *demo.Scene, added []string) error {
	page := render.NewPage(styleOf(os.Stderr))
	page.Paragraph(render.Cyan, "Simulated: ", scene.Truth)
	if d.folder != "" {
		again, err := scene.Save(d.folder, d.output.Force)
		if err != nil {
			return err
		}
		page.Line(render.Plain, "Saved. To read it again, run: %s %s", program, strings.Join(append(again, added...), " "))
	} else if len(added) > 0 {
		page.Line(render.Plain, "Judged with %s", strings.Join(added, " "))
	}
	page.Blank()
	_ = page.Print(os.Stderr)
	return nil
}
