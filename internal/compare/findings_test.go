package compare_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// The random networks drop and rewrite, and do nothing else. No other fault may be claimed, and no drop on a hop that has none.
func TestNoFalseFinding(t *testing.T) {
	for name, random := range map[string]func(*testing.T, uint64) (*compare.Result, map[scenario.Edge]bool){"chain": compare.RandomChain, "fabric": compare.RandomFabric} {
		for seed := range compare.Seeds() / 2 {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				r, drops := random(t, seed)
				allowed := []string{rules.CaptureLoss}
				if name == "fabric" {
					allowed = append(allowed, rules.DSCPRemarked, rules.QoSInconsistent)
				}
				if slices.ContainsFunc(r.Points, func(p compare.Place) bool { return p.Totals.Frames == 0 }) {
					allowed = append(allowed, rules.NoRoCE, rules.NoCommonTraffic)
				}
				for _, dropped := range drops {
					if dropped {
						allowed = append(allowed, rules.PacketLoss, rules.RetransmitTimeout, rules.UnexplainedResend)
					}
					if dropped && name == "fabric" {
						allowed = append(allowed, rules.BadPath)
					}
				}
				for _, f := range rules.Judge(rules.OfPath(r, rules.Expect{})) {
					if f.Severity == finding.Info {
						continue
					}
					if !slices.Contains(allowed, f.ID) || f.ID == rules.PacketLoss && f.Hop != nil && !dropsBetween(drops, f.Hop[0], f.Hop[1]) {
						t.Errorf("%s at %s%v: %s", f.ID, f.Point, f.Hop, f.Summary)
					}
				}
			})
		}
	}
}

// dropsBetween also takes two points that have one between them.
func dropsBetween(drops map[scenario.Edge]bool, from, to string) bool {
	if dropped, neighbours := drops[scenario.Edge{From: from, To: to}]; neighbours {
		return dropped
	}
	for first, dropped := range drops {
		if further, on := drops[scenario.Edge{From: first.To, To: to}]; first.From == from && on && (dropped || further) {
			return true
		}
	}
	return false
}
