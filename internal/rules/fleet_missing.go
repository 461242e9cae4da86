package rules

import (
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// NodeMissing is the ID of this finding.
const NodeMissing = "node-missing"

func nodeMissingRule() Rule {
	return Rule{
		ID:    NodeMissing,
		Title: "A host or device gave no report",
		Meaning: "It was down, hung, or could not capture or read its capture. It is not known to be healthy: only " +
			"what its peers saw of it counts.",
		Test: "collect leaves a record, with the reason, for every node that it was asked for and got no report from. " +
			"Of a host that collect was never asked for, fleet can only say that its address has no report.",
		Next: "Put right what the reason names and collect again. For a node that hung or died, look at " +
			"'scontrol show node' and its kernel log: it may be what slows the job.",
		Checks: []Check{missingNodes},
	}
}

func missingNodes(facts *Facts) []finding.Finding {
	missing := each(facts.Absent, func(origin fleet.Origin) fleet.Source { return fleet.Source{Origin: origin} })
	if facts.Fleet != nil {
		missing = append(missing, facts.Fleet.Missing...)
	}
	if len(missing) == 0 {
		return nil
	}
	f := finding.Finding{ID: NodeMissing, Source: finding.Reports, Alone: true, Severity: finding.Warning, Count: uint64(len(missing))}
	for _, s := range missing {
		if f.Hosts = appendAbsent(f.Hosts, s.Host); s.File != "" {
			f.Evidence.Reports = append(f.Evidence.Reports, s.File)
		}
	}
	names := func(sources []fleet.Source) string { return human.List(each(sources, fleet.Source.Name), fleetNames) }
	f.Summary = "There is no report from " + names(missing) + ", which cannot be taken as healthy."
	for _, alike := range groupBy(missing, func(s fleet.Source) string { return s.Failure }) {
		f.Details = append(f.Details, names(alike)+": "+alike[0].Failure+".")
	}
	f.Details = firstDetails(f.Details, "reason")
	return []finding.Finding{f}
}

// ReportUnreadable is the ID of this finding.
const ReportUnreadable = "report-unreadable"

func reportUnreadableRule() Rule {
	return Rule{
		ID:      ReportUnreadable,
		Title:   "A file among the reports could not be used",
		Meaning: "It is damaged, from a newer release, or not the report of one capture. The other files were merged without it.",
		Test:    "A report is the JSON that collect or analyze writes, plain or compressed, of at most 64 MiB. In a folder, every .json file is tried, and any other that starts like a report.",
		Next:    "Make the report again from its capture, or move the file away if it is not one.",
		Checks:  []Check{fromFleet(unreadableReports)},
	}
}

func unreadableReports(r *fleet.Result) []finding.Finding {
	files := r.Unreadable
	if len(files) == 0 {
		return nil
	}
	f := finding.Finding{
		ID: ReportUnreadable, Severity: finding.Warning, Count: uint64(len(files)),
		Summary: human.Count(len(files), "file") + " could not be used, and the rest were merged without.",
	}
	for _, s := range files {
		f.Details, f.Evidence.Reports = append(f.Details, s.File+": "+s.Why+"."), append(f.Evidence.Reports, s.File)
	}
	f.Details = firstDetails(f.Details, "file")
	return []finding.Finding{f}
}

func firstDetails(details []string, noun string) []string {
	if more := len(details) - 2*fleetNames; more > 0 {
		return append(details[:2*fleetNames], "The JSON report lists "+human.Count(more, "more "+noun)+".")
	}
	return details
}
