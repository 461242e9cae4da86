// Package demo lists the simulated incidents that the demo command can show.
package demo

import (
	"fmt"
	"io"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
	"github.com/roce-pcap/roce-pcap/internal/scenario/workload"
)

// Incident is a story, and the captures that tell it.
type Incident struct {
	Name  string
	Story string // one line, no full stop
	// Flags are what an engineer would add to the command to look into it, each as one word.
	Flags []string
	// Finding is the alarm that it must raise, if any, and Explains the others that its story accounts for.
	Finding  string
	Explains []string
	// Play simulates it. truth is a sentence from the simulator's ledger, or empty.
	Play func() (captures []Capture, truth string)
}

// Capture is one file of an incident.
type Capture struct {
	Point, File string
	// Source gives its frames, anew at each call.
	Source func() capture.Source
}

// Incidents returns every incident, the default first.
func Incidents() []Incident {
	var all []Incident
	for _, in := range scenario.Incidents() {
		all = append(all, Incident{in.Name, in.Story, in.Flags, in.Finding, in.Explains, func() ([]Capture, string) { return playScenario(in.Scenario) }})
	}
	for _, in := range scenario.FabricIncidents() {
		all = append(all, Incident{Name: in.Name, Story: in.Story, Finding: in.Finding, Explains: in.Explains, Play: func() (captures []Capture, _ string) {
			for _, file := range in.Files() {
				captures = append(captures, Capture(file))
			}
			return captures, ""
		}})
	}
	for _, in := range workload.Incidents() {
		all = append(all, Incident{Name: in.Name, Story: in.Story, Finding: in.Finding, Play: func() ([]Capture, string) {
			traffic, view := in.Play(), workload.View{Name: "mirror.pcapng"}
			return []Capture{{"mirror", view.Name, func() capture.Source { return traffic.Source(view) }}}, ""
		}})
	}
	return all
}

func playScenario(s scenario.Scenario) (captures []Capture, truth string) {
	ledger := s.Ledger()
	var missed uint64
	for i, point := range s.Points {
		missed += ledger.Points[i].CaptureMissed.Most
		captures = append(captures, Capture{point.Name, point.FileName(), func() capture.Source { return s.Source(i) }})
	}
	if missed > 0 {
		truth = fmt.Sprintf("In truth the network lost %s, and the capture missed %s.", human.Count(ledger.Dropped, "packet"), human.Number(missed))
	}
	return captures, truth
}

// Write writes the capture as pcapng.
func (c Capture) Write(w io.Writer, section capture.Section) error {
	source := c.Source()
	defer source.Close()
	writer, err := capture.NewWriter(w, section)
	for _, i := range source.Inputs()[0].Interfaces {
		if err == nil {
			err = writer.AddInterface(i)
		}
	}
	// A simulated source fails only by ending.
	for r, end := source.Next(); end == nil && err == nil; r, end = source.Next() {
		err = writer.WritePacket(r, "")
	}
	return err
}
