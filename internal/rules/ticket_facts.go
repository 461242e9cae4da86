package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/logs"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// InputKind is what an input of triage was taken for.
type InputKind string

// The kinds.
const (
	CaptureInput  InputKind = "capture"
	CountersInput InputKind = "counters"
	LogInput      InputKind = "log"
	SettingsInput InputKind = "settings"
	ReportInput   InputKind = "report"
	UnreadInput   InputKind = "unread"
)

// Input says what one file was taken for.
type Input struct {
	// Name is the file's path. That of an archive's member is the archive's, a slash and its own.
	Name string `json:"name"`
	// Kind is capture, counters, log, settings, report or unread. A text that holds several has the first of log, counters and settings.
	Kind InputKind `json:"kind"`
	// Format names the formats found in it.
	Format string `json:"format"`
	// Of lists the hosts, switches or capture points that it was taken to be of.
	Of []string `json:"of,omitempty"`
	// Role is a counter dump's place in time: before, after, between (not used) or alone.
	Role string `json:"role,omitempty"`
	// Problem says why all of an unread file, or the rest of any other, could not be read.
	Problem string `json:"problem,omitempty"`
}

// TicketFacts holds the logs and settings of a ticket, and what each of its inputs was taken for.
type TicketFacts struct {
	// Named are the files and folders as the user gave them, and Flags the flags that steer the judgement.
	Named, Flags []string
	// Inputs are the files in them.
	Inputs []Input
	// Logs is nil if no input is a log.
	Logs *logs.Digest
	// Settings are those of texts and logs. The parties have those of snapshots.
	Settings []settings.Setting

	// These are worked out when first asked for.
	hostNames  *directory
	configured []*settings.Host
}

func (t TicketFacts) accounts(facts *Facts) []finding.Account {
	if len(t.Inputs) == 0 {
		return nil
	}
	var all []finding.Account
	if t.Logs != nil {
		all = append(all, logAccount(t.Logs))
	}
	a := finding.Account{Stage: "inputs", Unit: "file", Read: uint64(len(t.Inputs))}
	if len(facts.Captures)+len(facts.Parties) == 0 && facts.Fleet == nil {
		a.Block("no-traffic", "logs and settings cannot show loss, pauses or slowness: add counters or a capture")
	}
	failed := where(t.Inputs, func(in Input) bool { return in.Problem != "" })
	if a.Judged = a.Read - uint64(len(failed)); len(failed) > 0 {
		why := fmt.Sprintf("%s could not be read in full (%s)", failed[0].Name, failed[0].Problem)
		if len(failed) > 1 {
			why = fmt.Sprintf("%s of %s could not be read in full, the first being %s", human.Number(len(failed)), human.Count(a.Read, "file"), failed[0].Name)
		}
		a.Omit("unread", uint64(len(failed)), finding.Blocks, why)
	}
	return append(all, a)
}

// logAccount leaves out the lines that tell of trouble and lead to no warning.
func logAccount(d *logs.Digest) finding.Account {
	a := finding.Account{Stage: "logs", Unit: "line", Read: d.Lines, Judged: d.Lines}
	omit := func(reason string, count uint64, why string) {
		a.Omit(reason, count, finding.Blocks, why)
		if a.Judged -= min(count, a.Judged); count > 0 {
			a.LeftOut[len(a.LeftOut)-1].Share = 1 // one line outweighs any number of quiet ones
		}
	}
	hasCause := slices.ContainsFunc(d.Events, isFault)
	for _, doubt := range []struct {
		kind         logs.Kind
		reason, what string
	}{
		{logs.Consequence, "no-first-error", "only the aftermath of a failure, whose first error is in another log"},
		{logs.Socket, "socket", "a TCP set-up connection that failed, before any RDMA"},
		{logs.Retrying, "retrying", "a queue pair that had to be set up again"},
		{logs.LinkDown, "link-down", "a link that went down"},
		{logs.Unknown, "unknown-warning", "a warning of no known meaning"},
	} {
		if events := eventsWhere(d, ofKind(doubt.kind)); len(events) > 0 && (!hasCause || doubt.kind == logs.Unknown) {
			omit(doubt.reason, linesOf(events), fmt.Sprintf("line %d of %s shows %s", events[0].Line, events[0].File, doubt.what))
		}
	}
	omit("too-many-errors", d.Omitted, human.Count(d.Omitted, "error line")+" came past the limit of distinct errors")
	return a
}

// hostsConfigured returns the settings by host and port.
func (f *Facts) hostsConfigured() []*settings.Host {
	if f.configured != nil {
		return f.configured
	}
	var all []settings.Setting
	for _, party := range f.Parties {
		for _, s := range party.Settings {
			s.Host = cmp.Or(party.Point, s.Host)
			if s.File == "" && len(party.Files) > 0 {
				s.File = party.Files[len(party.Files)-1]
			}
			all = append(all, s)
		}
	}
	f.configured = settings.Hosts(append(all, f.Settings...))
	return f.configured
}
