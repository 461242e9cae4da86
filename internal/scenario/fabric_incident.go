package scenario

import (
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
)

// FabricIncident is a named story whose captures come from several switches.
type FabricIncident struct {
	Name  string
	Story string // one line, no full stop
	// Finding is the alarm that it must raise, and Explains the others that its story accounts for.
	Finding  string
	Explains []string
	// Collected says that the switches mirror to one collector, and have no files of their own.
	Collected bool
	Fabric    Fabric
}

// File is one capture of an incident.
type File struct {
	Point, File string
	// Source gives its frames, anew at each call.
	Source func() capture.Source
}

// Files returns the incident's captures.
func (in FabricIncident) Files() (files []File) {
	if in.Collected {
		const name = "collector.pcapng"
		return []File{{"collector", name, func() capture.Source { return in.Fabric.CollectorSource(name) }}}
	}
	for i, s := range in.Fabric.Switches() {
		name := s.Name + ".pcapng"
		files = append(files, File{s.Name, name, func() capture.Source { return in.Fabric.SwitchSource(name, i) }})
	}
	return files
}

// FabricIncidents returns the incidents that need more than a chain of files.
func FabricIncidents() []FabricIncident {
	traffic := training("leaf", "spine", "leaf").with(onePair).with(func(s *Scenario) { s.Isolated, s.Flows[0].Connections = true, 12 })
	return []FabricIncident{{
		Name: "bad-spine", Finding: "packet-loss", Explains: []string{"bad-path"},
		Story: "one of two spines drops packets on its way to the far leaf; no two clocks agree",
		Fabric: Fabric{traffic, [][]Switch{
			{{Name: "leaf1"}},
			{{Name: "spine1", Offset: 37 * time.Second}, {Name: "spine2", Offset: -3 * ms, Forward: []Fault{{Do: Drop, Kinds: Data, OneIn: 300}}}},
			{{Name: "leaf2", Offset: 850 * us}},
		}},
	}, {
		Name: "collector", Collected: true, Finding: "dscp-remarked",
		Story: "three switches mirror to one collector, and the hop after the first resets the DSCP",
		Fabric: Fabric{traffic, [][]Switch{
			{{Name: "leaf1", Forward: []Fault{{Do: SetDSCP, To: 0}}}}, {{Name: "spine"}}, {{Name: "leaf2"}},
		}},
	}}
}
