package scenario

import "time"

// FabricIncidents returns the incidents that need more than a chain of files.
func FabricIncidents() []Incident {
	traffic := training("leaf", "spine", "leaf").with(onePair).with(func(s *Scenario) { s.Isolated, s.Flows[0].Connections = true, 12 })
	return []Incident{{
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
