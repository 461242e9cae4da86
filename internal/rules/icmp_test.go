package rules_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

func TestICMPNamesTheRouter(t *testing.T) {
	const healthy, dead = "w1-400 a400", "w1 a1 w2 +1s w2 +1s w2 +1s w2"
	router := netip.MustParseAddr("198.51.100.9")
	for _, c := range []struct{ script, cause, id, says string }{
		{healthy, "too-big", rules.MTUBlackHole, "MTU is 1,500"},
		{dead, "time-exceeded", rules.NoResponse, "TTL ran out"},
		{healthy, "unreachable", rules.PacketLoss, "could not deliver"},
	} {
		r := scripted(c.script, analyze.Options{})
		if without := rules.Judge(rules.OfCapture(r, rules.Expect{})); slices.ContainsFunc(without, func(f finding.Finding) bool { return f.Culprit == router.String() }) {
			t.Errorf("%s: blamed with no ICMP", c.cause)
		}
		r.ICMP = []analyze.ICMPError{{Route: r.Flows[0].Route, Router: router, Cause: c.cause, MTU: stats.Some[uint32](1500), Size: 4156, Count: 3}}
		found := slices.DeleteFunc(rules.Judge(rules.OfCapture(r, rules.Expect{})), func(f finding.Finding) bool { return f.Severity == finding.Info })
		if len(found) != 1 || found[0].ID != c.id || found[0].Culprit != router.String() || !strings.Contains(fmt.Sprint(found[0]), c.says) {
			t.Errorf("%s: %+v", c.cause, found)
		}
	}
}
