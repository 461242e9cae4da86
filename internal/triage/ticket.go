package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/logs"
	"github.com/roce-pcap/roce-pcap/internal/rules"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// Sorted is a ticket whose files have been told apart. Its texts have been read, and its captures and reports not yet.
type Sorted struct {
	// Files are those on disk that it was read from.
	Files []string

	given             Inputs
	inputs            []rules.Input
	captures, reports []string
	copies            map[string]string // where the spool keeps those that are not files of their own
	spool             intake.Spool
	logs              *logs.Reader
	dumps             []counters.Dump
	settings          []settings.Setting
	texts
}

// Inputs is what a user handed over.
type Inputs struct {
	// Names are files, folders and archives. Stdin is read for "-", and listed as StdinName.
	Names     []string
	Stdin     io.Reader
	StdinName string
	// Flags are repeated in the command that the report may end with.
	Flags []string
	// Output, if set, is the file that the report goes to, which a folder may hold.
	Output fs.FileInfo
}

// Sort reads the inputs. It fails if nothing can be used. The caller must close the result.
func Sort(ctx context.Context, in Inputs) (*Sorted, error) {
	s := &Sorted{given: in, copies: map[string]string{}, logs: logs.NewReader(), texts: texts{sieve: newSieve()}}
	w := intake.Walker{Limits: intake.DefaultLimits(), Stdin: in.Stdin, StdinName: in.StdinName, Skip: in.Output, Spool: &s.spool}
	w.Visit = func(e *intake.Entry) error { return s.add(ctx, e) }
	err := w.Walk(ctx, in.Names)
	if s.Files = w.Files; err == nil {
		s.addTrees()
		err = s.checkUsable()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close removes the copies of what was in archives and pipes.
func (s *Sorted) Close() error { return s.spool.Close() }

func (s *Sorted) checkUsable() error {
	switch {
	case slices.ContainsFunc(s.inputs, func(in rules.Input) bool { return in.Kind != rules.UnreadInput }):
		return nil
	case len(s.inputs) == 0:
		return fmt.Errorf("%s: there is no file to read", human.List(s.given.Names, 3))
	case len(s.inputs) > 1:
		return fmt.Errorf("%s: %s; nor can the rest be read (%s in all)", s.inputs[0].Name, s.inputs[0].Problem, human.Count(len(s.inputs), "file"))
	}
	return fmt.Errorf("%s: %s", s.inputs[0].Name, s.inputs[0].Problem)
}

// OpenCaptures opens some of the ticket's captures by their names, wherever they are kept.
func (s *Sorted) OpenCaptures(ctx context.Context, names []string) (capture.Source, error) {
	return capture.Open(ctx, names, capture.Options{Paths: s.copies})
}

// readTicket deals a ticket's files out to the later steps.
func readTicket(_ context.Context, job *Job, facts *rules.Facts) error {
	s := job.Sorted
	if s == nil {
		return nil
	}
	if len(s.captures) > 0 {
		job.CaptureSets, job.CapturePaths = []compare.Capture{{Files: s.captures}}, s.copies
	}
	job.ReportFiles.Reports, job.ReportFiles.Paths = s.reports, s.copies
	facts.Named, facts.Flags, facts.Inputs = s.given.Names, s.given.Flags, slices.Clone(s.inputs)
	rows := map[string]*rules.Input{}
	for i := range facts.Inputs {
		rows[facts.Inputs[i].Name] = &facts.Inputs[i]
	}
	isOf := func(file, host string) {
		if row := rows[file]; row != nil && host != "" && len(row.Of) < maxOf && !slices.Contains(row.Of, host) {
			row.Of = append(row.Of, host)
		}
	}
	var hosts []string
	if s.logs.Files > 0 {
		facts.Logs = &s.logs.Digest
		for _, e := range facts.Logs.Events {
			hosts = append(hosts, e.Host)
		}
	}
	parties, placements := counters.Pair(s.dumps)
	for _, party := range parties {
		job.Given, hosts = append(job.Given, reconcile.Given{Party: party}), append(hosts, party.Point)
	}
	for _, p := range placements {
		if isOf(p.File, p.Party.Point); rows[p.File] != nil {
			rows[p.File].Role = cmp.Or(rows[p.File].Role, string(p.Role))
		}
	}
	facts.Settings = slices.Concat(s.logs.Settings, s.settings)
	settings.NameHosts(facts.Settings, hosts)
	for _, setting := range facts.Settings {
		isOf(setting.File, setting.Host)
		hosts = append(hosts, setting.Host)
	}
	if facts.Logs != nil {
		nameLoggers(facts.Logs, hosts)
		for _, e := range facts.Logs.Events {
			isOf(e.File, e.Host)
		}
	}
	return nil
}

// maxOf bounds the hosts that are listed for one input.
const maxOf = 16

// nameLoggers gives a line that names no host the known host that its file is named after.
func nameLoggers(d *logs.Digest, hosts []string) {
	known, named := map[string]bool{}, map[string]string{}
	for _, host := range hosts {
		known[host] = true
	}
	for _, e := range d.Events {
		if _, done := named[e.File]; !done {
			named[e.File] = settings.HostIn(e.File, func(host string) bool { return known[host] })
		}
		e.Host = cmp.Or(e.Host, named[e.File])
	}
}
