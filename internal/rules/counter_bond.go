package rules

import (
	"fmt"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// IdleBondMember is the ID of a bond that sends on only some of its ports.
const IdleBondMember = "idle-bond-member"

const (
	// bondFloor is the fewest frames on the busiest member that show how a bond spreads them.
	bondFloor = 100_000
	// idleWithin is the divisor of those frames under which another member is idle, 1%. It still sends LACP and LLDP.
	idleWithin = 100
)

func idleBondMemberRule() Rule {
	return Rule{
		ID:      IdleBondMember,
		Title:   "A member of a bond sent nothing",
		Meaning: "The bond sends on fewer ports than it has, so it has less bandwidth than it seems to. One connection always keeps to one port.",
		Test: "One member sent at least 100,000 frames and another under 1% of that, by the ports' own counters. " +
			"It is info where the bond's mode is not known, and nothing in active-backup mode.",
		Next: "Check the member's link and LACP state (cat /proc/net/bonding/BOND) and that xmit_hash_policy is layer3+4. " +
			"Then use several QPs for each peer (NCCL_IB_QPS_PER_CONNECTION).",
		Checks: []Check{fromCounters(countedIdleMembers)},
	}
}

func countedIdleMembers(facts *Facts) (found []finding.Finding) {
	for _, party := range facts.Parties {
		for _, bond := range party.Bonds {
			var members partyTotals
			for _, member := range bond.Members {
				rows := where(party.Rows, func(row counters.Row) bool { return row.Place() == member })
				for _, event := range []counters.Event{counters.PortSent, counters.PrioritySent} {
					if sent := counters.Sum(rows, event); sent.Known() {
						members = append(members, partyTotal{party, sent})
						break
					}
				}
			}
			if members = members.sorted(); len(members) < 2 || strings.Contains(bond.Mode, "backup") {
				continue
			}
			busy, idle := members[0], members[len(members)-1]
			if busy.Count < bondFloor || idle.Count >= busy.Count/idleWithin {
				continue
			}
			f := counterFinding(IdleBondMember, severityIf(bond.Mode == "", finding.Info, finding.Warning), members[:1])
			quoteCounters(&f, idle.Rows[:1])
			f.Summary = fmt.Sprintf("A member of %s is idle: %s sent %s, and %s sent %s.", bond.Name,
				countedPlace(party, busy.Rows[0]), human.Count(busy.Count, "frame"), countedPlace(party, idle.Rows[0]), human.Number(idle.Count))
			if bond.Mode == "" {
				f.Details = []string{"In active-backup mode that is as it should be, and the dumps do not give the mode."}
			}
			found = append(found, f)
		}
	}
	return found
}
