package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/demoticket"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/triage"
)

// ticketIncident is the name of the demo that makes a whole ticket.
const ticketIncident = "ticket"

// runTicket makes up a ticket and triages it as one archive.
func (d *demo) runTicket(ctx context.Context) error {
	t := demoticket.New()
	files := t.Files(capture.Section{Application: program + " demo", Comment: "Simulated: " + demoticket.Story + "."})
	page := render.NewPage(styleOf(os.Stderr))
	page.Paragraph(render.Cyan, "Simulated: ", fmt.Sprintf("%s. In truth the switch dropped %s, and the queue pair is %#x.",
		demoticket.Story, human.Count(t.Dropped, "packet"), t.QP))
	if d.folder != "" {
		if err := d.saveTicket(files); err != nil {
			return err
		}
		page.Line(render.Plain, "Saved. To read it again, run: %s triage %s", program, human.ShellWord(d.folder))
	}
	page.Blank()
	_, _ = os.Stderr.Write(page.Bytes())
	archive, err := demoticket.Archive(files)
	if err != nil {
		return err
	}
	return runTriage(ctx, triage.Inputs{Names: []string{"-"}, Stdin: archive, StdinName: ticketIncident}, d.analysis, d.output)
}

func (d *demo) saveTicket(files []demoticket.File) error {
	if err := os.MkdirAll(d.folder, 0o777); err != nil {
		return err
	}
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
