package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/logs"
)

// commonHost blames the host that is at one end of every failure, or of all in the first wave.
func (c pairCheck) commonHost(facts *Facts, events []*logs.Event) *finding.Finding {
	d := facts.directory()
	wave := events
	common, partners := d.inCommon(facts, wave)
	if common == nil && areTimed(events) {
		wave = where(events, func(e *logs.Event) bool { return e.Time.Sub(events[0].Time) <= firstWave })
		common, partners = d.inCommon(facts, wave)
	}
	if common == nil {
		return nil
	}
	f := c.finding(facts, wave)
	f.Details = append([]string{"First: " + f.Summary}, f.Details...)
	when := ""
	if later := len(events) - len(wave); later > 0 {
		when = " in the first " + human.Duration(int64(firstWave))
		f.Details = append(f.Details, fmt.Sprintf("%s came later, as the job fell apart. That order rests on the hosts' clocks.", human.Count(later, "other failure")))
	}
	f.Summary = fmt.Sprintf("%s is at one end of every failure%s, and the other ends are %s: %s.",
		common.subject(), when, human.Count(len(partners), "different host"), human.List(partners, maxNamed))
	f.Count, f.Culprit = linesOf(events), cmp.Or(common.host(), common.id())
	f.Hosts, f.Also = []string{f.Culprit}, d.otherNames(*common)
	f.Alone = !facts.mayKnow(slices.Concat(f.Hosts, f.Also))
	f.Next = fmt.Sprintf("Start at %s: its process, its kernel log, its link and its switch port.", common)
	return &f
}

// inCommon returns the host at one end of every event that names both, and those at the other ends.
// It takes two other hosts, and their own logs: in one host's log, that host is always in common.
func (d *directory) inCommon(facts *Facts, events []*logs.Event) (*endpoint, []string) {
	first := slices.IndexFunc(events, func(e *logs.Event) bool { return d.peer(e).id() != "" })
	if first < 0 {
		return nil, nil
	}
	for _, common := range []endpoint{d.peer(events[first]), d.reporter(events[first])} {
		id, inAll := common.id(), true
		var partners []string
		seen := map[string]bool{id: true}
		for _, e := range events {
			own, other := d.reporter(e), d.peer(e)
			if own.id() != id {
				own, other = other, own
			}
			if inAll = inAll && own.id() == id; !inAll {
				break
			}
			if own.gid.IsValid() && own.gid != common.gid && common.name != "" {
				common.gid = netip.Addr{} // it is the host, and not one of its cards
			}
			if other.id() != "" && !seen[other.id()] {
				seen[other.id()], partners = true, append(partners, cmp.Or(other.name, other.host(), other.id()))
			}
		}
		if inAll && len(partners) >= 2 && d.witnesses(facts.Logs, id) >= 2 {
			return &common, partners
		}
	}
	return nil, nil
}

// witnesses counts the hosts, but for one, whose logs were read.
func (d *directory) witnesses(digest *logs.Digest, but string) int {
	hosts := map[string]bool{but: true}
	for _, e := range digest.Events {
		if own := d.reporter(e); own.host() != "" { // two files that name no host may be one host's
			hosts[own.id()] = true
		}
	}
	for _, host := range digest.Sockets {
		hosts[host] = true
	}
	return len(hosts) - 1
}
