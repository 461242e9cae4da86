// Package rehearsal turns a simulated incident into the inputs of the command that would look into it.
package rehearsal

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/demo"
	"github.com/roce-pcap/roce-pcap/internal/demoticket"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
)

// Ticket is the name of the incident that makes a whole ticket.
const Ticket = "ticket"

// Incidents returns every incident, the default first.
func Incidents() []demo.Incident {
	return append(demo.Incidents(), demo.Incident{Name: Ticket, Story: demoticket.Story})
}

// Scene is an incident that has been played.
type Scene struct {
	// Truth is what the report should arrive at, and Command the one that reads the Files.
	Truth, Command string
	Files          []demoticket.File
	// Points are the captures, which [Scene.Open] reads. A ticket has none: its files go into an archive.
	Points []compare.Capture

	sources map[string]func() capture.Source
}

// Play simulates one of [Incidents].
func Play(in demo.Incident) *Scene {
	// This marks a saved capture as made up, for whoever finds it later.
	section := capture.Section{Application: "roce-pcap demo", Comment: "Simulated: " + in.Story + "."}
	if in.Name == Ticket {
		t := demoticket.New()
		truth := fmt.Sprintf("%s. In truth the switch dropped %s, and the queue pair is %#x.", in.Story, human.Count(t.Dropped, "packet"), t.QP)
		return &Scene{Truth: truth, Command: "triage", Files: t.Files(section)}
	}
	captures, truth := in.Play()
	s := &Scene{Truth: in.Story + ". " + truth, Command: "analyze", sources: map[string]func() capture.Source{}}
	for _, c := range captures {
		point := compare.Capture{Files: []string{c.File}, Open: s.Open}
		if len(captures) > 1 {
			point.Name, s.Command = c.Point, "compare"
		}
		s.Points, s.sources[c.File] = append(s.Points, point), c.Source
		s.Files = append(s.Files, demoticket.File{Name: c.File, Write: func(w io.Writer) error { return c.Write(w, section) }})
	}
	return s
}

// Open gives the frames of a point, by its files.
func (s *Scene) Open(_ context.Context, files []string) (capture.Source, error) {
	return s.sources[files[0]](), nil
}

// Save writes the files to a folder, and returns the command that reads them there, as a shell's words.
// It overwrites nothing without force: real files have such names too.
func (s *Scene) Save(folder string, force bool) ([]string, error) {
	for _, file := range s.Files {
		path := filepath.Join(folder, file.Name)
		if _, err := os.Stat(path); err == nil && !force {
			return nil, fmt.Errorf("%s exists already; --save to another folder, or give --force", path)
		}
	}
	command := []string{s.Command}
	for _, file := range s.Files {
		path := filepath.Join(folder, file.Name)
		if err := safefile.Write(path, safefile.Shared, file.Write); err != nil {
			return nil, err
		}
		command = append(command, human.ShellWord(path))
	}
	if s.Points == nil {
		return []string{s.Command, human.ShellWord(folder)}, nil
	}
	return command, nil
}
