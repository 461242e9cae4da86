package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// MarkingOutlier is the ID of this finding.
const MarkingOutlier = "marking-outlier"

func markingOutlierRule() Rule {
	return Rule{
		ID:    MarkingOutlier,
		Title: "A few hosts mark their packets differently from the rest",
		Meaning: "Switches choose the queue by DSCP or PCP, and mark only ECN-capable packets. A host that was set " +
			"up differently may be outside the lossless class, or outside congestion control.",
		Test: "Each address counts by the marking on most of its data, or of its CNPs. One value must be used by two " +
			"thirds of the hosts or more, and the odd one by a third at most. Hosts are judged by their own captures. " +
			"One with no capture is judged by what arrives from it, against what arrives from the others.",
		Next: "Compare the host's traffic class, trust mode and ECN settings with a good host's: cma_roce_tos, " +
			"mlnx_qos, and the job's own setting, such as NCCL_IB_TC.",
		Checks: []Check{fromFleet(outlierFindings)},
	}
}

func outlierFinding(odd fleet.OddMarking) finding.Finding {
	f := finding.Finding{
		ID: MarkingOutlier, Severity: finding.Warning, Hosts: odd.Hosts, Count: uint64(len(odd.Hosts)),
		Summary: fmt.Sprintf("The %s of %s is %s, where %s use %s.",
			odd.Field, human.List(odd.Devices, fleetNames), odd.Value, human.Count(odd.UsualHosts, "host"), odd.Usual),
		Evidence: finding.Evidence{Reports: odd.Reports},
	}
	if !odd.AtSender {
		f.Details = []string{"No capture shows it leaving the host, so a switch on the way may have set it."}
	}
	return f
}

func outlierFindings(r *fleet.Result) []finding.Finding {
	return each(r.Markings, outlierFinding)
}
