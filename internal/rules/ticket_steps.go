package rules

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/logs"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// Step is some commands that would settle what a ticket leaves open.
type Step struct {
	// On says where to run them: a host's name or address, or a description if the inputs give neither.
	On string `json:"on"`
	// Why says what they would show.
	Why string `json:"why"`
	// Commands are for a POSIX shell. Names from the inputs are quoted in them.
	Commands []string `json:"commands"`
}

const (
	// maxStepHosts is how many hosts one sort of step is spelled out for.
	maxStepHosts = 2
	// maxRepeated is how many of triage's own arguments the last step repeats. Past it, it names their folders.
	maxRepeated = 12
	// ownName starts the name of a file after the host that writes it.
	ownName = `"$(hostname -s)"`
)

// NextSteps returns what to run next, given what was found. It is empty where the inputs settle the matter.
func NextSteps(facts *Facts, found []finding.Finding) []Step {
	if facts.Fleet != nil && facts.Fleet.Next != nil {
		return nil // the merge has chosen the next command
	}
	// open is the first fault that has neither a place nor a cause.
	open := slices.IndexFunc(found, func(f finding.Finding) bool {
		return f.Severity != finding.Info && f.ExplainedBy == "" && f.Hop == nil &&
			slices.Contains([]string{NoResponse, ConnectFailed, PacketLoss, RetransmitTimeout}, f.ID)
	})
	isQuiet := !finding.Reaches(found, finding.Warning)
	var steps []Step
	if isQuiet && len(eventsWhere(facts.Logs, ofKind(logs.Consequence))) > 0 {
		steps = append(steps, Step{
			On: "the host that keeps the job's output", Why: "The first error is in another rank's log; read them all, from their folder",
			Commands: []string{"roce-pcap triage ."},
		})
	}
	hasDeltas := slices.ContainsFunc(facts.Parties, func(p *counters.Party) bool { return !p.Switch && len(p.Files) > 1 })
	switch {
	case open >= 0:
		steps = append(steps, stepsFor(facts, &found[open], hasDeltas)...)
	case isQuiet && len(facts.Captures) == 0 && !hasDeltas && facts.Fleet == nil:
		steps = append(steps, counterStep(hostsGiven(facts)))
	}
	if slices.ContainsFunc(steps, func(s Step) bool { return strings.Contains(strings.Join(s.Commands, " "), ownName) }) {
		why := "Copy the new files into a folder named new, and read it with the rest"
		if slices.Contains(facts.Named, "-") {
			why = "Copy the new files, and what came through standard input, into a folder named new, and read it"
		}
		steps = append(steps, Step{On: "this host", Why: why, Commands: []string{triageAgain(facts)}})
	}
	return steps
}

func stepsFor(facts *Facts, open *finding.Finding, hasDeltas bool) []Step {
	d := facts.directory()
	isOf := func(e *logs.Event) bool {
		concerns := func(end endpoint) bool {
			return slices.Contains(open.Hosts, end.host()) || slices.Contains(open.Also, end.name)
		}
		return (e.Kind == logs.Connect && open.ID == ConnectFailed || blaming(logs.NoAnswer)(e) && open.ID != ConnectFailed) &&
			(len(open.Hosts) == 0 || concerns(d.reporter(e)) || concerns(d.peer(e)))
	}
	hosts := "both ends"
	if len(open.Hosts) > 0 {
		hosts = human.List(open.Hosts, maxStepHosts)
	}
	var steps []Step
	if events := eventsWhere(facts.Logs, isOf); len(events) > 0 && open.ID != PacketLoss {
		e := events[0]
		if e.InfiniBand {
			return []Step{{On: d.reporter(e).String(), Why: "See the state of the port and of the subnet", Commands: []string{"ibstat", "ibdiagnet"}}}
		}
		steps, hosts = reachSteps(d, e), d.reporter(e).String()+" and its peer"
		if peer := d.peer(e); peer.host() != "" {
			hosts = d.reporter(e).String() + " and " + peer.String()
		}
	}
	if open.ID == ConnectFailed && len(steps) > 0 {
		return steps
	}
	hasPFC := slices.ContainsFunc(facts.hostsConfigured(), func(h *settings.Host) bool {
		return !h.Switch && slices.ContainsFunc(h.Ports, func(p *settings.Port) bool { return p.Own(settings.PFC, 0) != nil })
	})
	isPlaced := open.ID == PacketLoss && open.Culprit != ""
	switch {
	case isPlaced && hasPFC:
	case len(facts.Captures) == 0 && !hasDeltas && !isPlaced:
		steps = append(steps, counterStep(hosts))
	case len(facts.Captures) < 2 && !isPlaced:
		steps = append(steps, Step{
			On: hosts, Why: "Capture at both ends at once, while it happens, to see which way the packets go missing; 'roce-pcap devices' names DEVICE",
			Commands: []string{"roce-pcap capture -i DEVICE -d 60s -w " + ownName + ".pcapng"},
		})
	case !hasPFC:
		steps = append(steps, Step{
			On: hosts, Why: "See whether RoCE's priority has PFC", Commands: []string{"roce-pcap counters snapshot -o " + ownName + "-settings.json"},
		})
	}
	return steps
}

// reachSteps test what a log's line leaves open: the path from the card's own address, the GID, and the peer's health.
func reachSteps(d *directory, e *logs.Event) []Step {
	own := Step{On: d.reporter(e).String(), Why: "See which GIDs the card has", Commands: []string{"show_gids > " + ownName + "-gids.txt"}}
	if e.Device != "" && e.Format != "kernel" && !strings.HasPrefix(e.Device, "-") {
		own.Commands[0] = "show_gids " + human.ShellWord(e.Device) + " > " + ownName + "-gids.txt"
	}
	if e.Peer.IsValid() && !e.Peer.IsLinkLocalUnicast() {
		ping, route := "ping -c 3", "ip route get "+e.Peer.String()
		if e.Local.IsValid() && !e.Local.IsLinkLocalUnicast() {
			ping, route = ping+" -I "+e.Local.String(), route+" from "+e.Local.String()
		}
		own.Why = "See whether the peer can be reached from this card, also with packets that hold 4,096 bytes"
		own.Commands = append([]string{route, ping + " " + e.Peer.String(), ping + " -M do -s 4136 " + e.Peer.String()}, own.Commands...)
	}
	peer := Step{On: d.peer(e).String(), Why: "See whether its link or its card failed first", Commands: []string{"dmesg -T > " + ownName + "-kernel.log"}}
	if d.peer(e).id() == "" {
		peer.On = "each of the job's other hosts"
	}
	return []Step{own, peer}
}

func counterStep(hosts string) Step {
	return Step{
		On: hosts, Why: "Count loss, pauses and marks while it happens, and record the settings",
		Commands: []string{
			"roce-pcap counters snapshot -o " + ownName + "-before.json", "sleep 60",
			"roce-pcap counters snapshot -o " + ownName + "-after.json",
		},
	}
}

// hostsGiven names the hosts that the inputs are of.
func hostsGiven(facts *Facts) string {
	var names []string
	for _, host := range facts.hostsConfigured() {
		if !host.Switch && host.Name != "" {
			names = append(names, host.Name)
		}
	}
	for _, party := range facts.Parties {
		if !party.Switch && party.Point != "" && !slices.Contains(names, party.Point) {
			names = append(names, party.Point)
		}
	}
	if len(names) == 1 {
		names = append(names, "a host that it talks to")
	}
	return cmp.Or(human.List(names, maxNamed), "a slow host and one that it talks to")
}

// triageAgain repeats the command, with a folder for the new files.
func triageAgain(facts *Facts) string {
	words, names := []string{"roce-pcap", "triage"}, facts.Named
	if len(facts.Named) > maxRepeated {
		names = slices.Compact(each(names, filepath.Dir))
	}
	for _, name := range names {
		if name == "-" {
			continue
		}
		if strings.HasPrefix(name, "-") {
			name = "./" + name
		}
		words = append(words, human.ShellWord(name))
	}
	return strings.Join(slices.Concat(words, []string{"new/"}, each(facts.Flags, human.ShellWord)), " ")
}
