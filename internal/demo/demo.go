// Package demo turns a simulated incident into the inputs of the command that would look into it.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/safefile"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/scenario/workload"
)

// Incidents returns every incident that is told by captures alone, the default first.
func Incidents() []scenario.Incident {
	return slices.Concat(scenario.Incidents(), scenario.FabricIncidents(), workload.Incidents())
}

// All returns those, and the ticket.
func All() []scenario.Incident {
	return append(Incidents(), scenario.Incident{Name: TicketName, Story: ticketStory})
}

// Scene is an incident that has been played.
type Scene struct {
	// Truth is what the report should arrive at, and Command the one that reads the Files.
	Truth, Command string
	Files          []File
	// Points are the captures, which [Scene.Open] reads. A ticket has none: its files go into an archive.
	Points []compare.Capture

	sources map[string]func() capture.Source
}

// Play simulates one of [All].
func Play(in scenario.Incident) *Scene {
	// This marks a saved capture as made up, for whoever finds it later.
	section := capture.Section{Application: "roce-pcap demo", Comment: "Simulated: " + in.Story + "."}
	if in.Name == TicketName {
		t := NewTicket()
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
		s.Files = append(s.Files, File{Name: c.File, Write: func(w io.Writer) error { return c.Write(w, section) }})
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
