package rules

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// anyOf writes numbers as "24 or 26".
func anyOf(values []int) string { return strings.Join(each(values, strconv.Itoa), " or ") }

// allOf writes them as "3 and 4".
func allOf(values []int) string { return human.List(each(values, strconv.Itoa), len(values)) }

// isTraffic reports whether a class is data or ACKs as their sender marked them.
func isTraffic(c analyze.Class) bool {
	return (c.Role == analyze.RoleData || c.Role == analyze.RoleACK) && !c.Trimmed
}

func pluralRole(role analyze.Role) string {
	return map[analyze.Role]string{analyze.RoleData: "data", analyze.RoleACK: "ACKs", analyze.RoleCNP: "CNPs"}[role]
}

func dscpFilter(r analyze.Route, dscp uint8) string {
	return fmt.Sprintf("%s && %s==%d", RouteFilter(r), trafficClassField(r, "dscp"), dscp)
}

// usualClass returns the class of most of a flow's data and ACKs, or nil. The flow may be nil.
func usualClass(flow *analyze.Flow) *analyze.Class {
	if flow == nil {
		return nil
	}
	var usual *analyze.Class
	for i, c := range flow.Classes {
		if isTraffic(c) && (usual == nil || c.Frames > usual.Frames) {
			usual = &flow.Classes[i]
		}
	}
	return usual
}

// mayBeMRC reports whether a flow may be MRC's, which gives its resends and its acknowledgements classes of their own.
func (j *judge) mayBeMRC(flow *analyze.Flow) bool { return j.Unjudged.MRC > 0 && flow.QueuePairs == 0 }
