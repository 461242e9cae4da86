package rules

import (
	"cmp"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// misset is something wrong in one port's settings.
type misset struct {
	port     *settings.Port
	severity finding.Severity
	// what completes "On HOST (PORT), ...". Ports of one host for which it is the same share a finding.
	what         string
	detail, next string
	proof        []*settings.Setting
	frames       []finding.Frame
}

// perPort runs a check on each port that may carry RoCE.
func perPort(id string, check func(*setup, *settings.Port) []misset) Check {
	return func(facts *Facts) []finding.Finding {
		hosts := facts.hostsConfigured()
		if len(hosts) == 0 {
			return nil
		}
		s := newSetup(facts)
		var found []finding.Finding
		for _, host := range hosts {
			var all []misset
			for _, port := range host.Ports {
				if port.CarriesRoCE() {
					all = append(all, check(s, port)...)
				}
			}
			for _, group := range groupBy(all, func(m misset) string { return string(m.severity) + m.what }) {
				found = append(found, s.finding(id, group))
			}
		}
		return found
	}
}

func (s *setup) finding(id string, group []misset) finding.Finding {
	m, host := group[0], group[0].port.Host
	f := finding.Finding{ID: id, Severity: m.severity, Source: finding.Settings, Count: uint64(len(group)), Next: m.next}
	var devices []string
	for i, other := range group {
		if other.port.Device != "" {
			devices = append(devices, cmp.Or(other.port.Netdev, other.port.Device))
		}
		if i < maxNamed {
			f.Evidence.Lines = citeSettings(f.Evidence.Lines, other.proof...)
		}
	}
	where := host.Label()
	if len(devices) > 0 {
		where += " (" + human.List(devices, maxNamed) + ")"
	}
	f.Summary, f.Evidence.Frames = "On "+where+", "+m.what+".", m.frames
	if m.detail != "" {
		f.Details = []string{m.detail}
	}
	if host.Name != "" {
		f.Hosts, f.Also = []string{host.Name}, s.facts.directory().otherNames(endpoint{name: host.Name})
	}
	if f.Alone = host.Name != "" && !s.facts.mayKnow(slices.Concat(f.Hosts, f.Also)); m.severity != finding.Info {
		f.Culprit = host.Name
	}
	if f.Culprit == "" && m.severity != finding.Info && len(devices) == 1 {
		f.Culprit = devices[0]
	}
	return f
}

func citeSettings(lines []finding.Line, proof ...*settings.Setting) []finding.Line {
	for _, s := range proof {
		if s != nil {
			lines = appendAbsent(lines, finding.Line{File: s.File, Number: s.Line, Text: s.Quote})
		}
	}
	return lines
}
