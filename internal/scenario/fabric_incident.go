package scenario

import (
	"io"
	"time"
)

// FabricIncident is a named story whose captures come from several switches.
type FabricIncident struct {
	Name  string
	Story string // one line, no full stop
	// Command reads its files. Findings are the alarms that it must raise.
	Command  string
	Findings []string
	Fabric   Fabric
}

// File is a capture that is made as it is written.
type File struct {
	Name  string
	Write func(io.Writer) error
}

// Files returns a capture of each switch for compare, and otherwise that of their collector.
func (in FabricIncident) Files() (files []File) {
	if in.Command != "compare" {
		return []File{{"collector.pcapng", in.Fabric.SaveCollector}}
	}
	for i, s := range in.Fabric.Switches() {
		files = append(files, File{s.Name + ".pcapng", func(w io.Writer) error { return in.Fabric.SaveSwitch(w, i) }})
	}
	return files
}

// FabricIncidents returns the incidents that need more than a chain of files.
func FabricIncidents() []FabricIncident {
	traffic := training("leaf", "spine", "leaf").with(onePair).with(func(s *Scenario) { s.Isolated, s.Flows[0].Connections = true, 12 })
	return []FabricIncident{{
		Name: "bad-spine", Command: "compare", Findings: []string{"packet-loss", "bad-path"},
		Story: "one of two spines drops packets on its way to the far leaf; no two clocks agree",
		Fabric: Fabric{traffic, [][]Switch{
			{{Name: "leaf1"}},
			{{Name: "spine1", Offset: 37 * time.Second}, {Name: "spine2", Offset: -3 * ms, Forward: []Fault{{Do: Drop, Kinds: Data, OneIn: 300}}}},
			{{Name: "leaf2", Offset: 850 * us}},
		}},
	}, {
		Name: "collector", Command: "analyze", Findings: []string{"dscp-remarked"},
		Story: "three switches mirror to one collector, and the hop after the first resets the DSCP",
		Fabric: Fabric{traffic, [][]Switch{
			{{Name: "leaf1", Forward: []Fault{{Do: SetDSCP, To: 0}}}}, {{Name: "spine"}}, {{Name: "leaf2"}},
		}},
	}}
}
