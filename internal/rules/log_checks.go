package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/logs"
)

// withStatus words a failed completion. The format takes the peer.
func withStatus(format string) func(*logs.Event, string) string {
	return func(e *logs.Event, peer string) string { return fmt.Sprintf(format, peer) + ": " + e.Status.String() }
}

func loggedNoResponse(facts *Facts) []finding.Finding {
	return pairCheck{
		id: NoResponse, severity: finding.Critical, fits: blaming(logs.NoAnswer),
		says: withStatus("ran out of retries with no answer from %s"),
		advise: func(e *logs.Event) ([]string, string) {
			details := []string{"That alone does not say why: a broken path, a wrong GID, heavy loss and a peer that had already failed all look the same."}
			if e.NeverWorked {
				details = append(details, "Nothing had completed before, which points at the route, the GID or the MTU more than at congestion.")
			}
			if e.Peer.IsLinkLocalUnicast() {
				details = append(details, "The peer's GID is link-local and passes no router. That is the cause only if the two are on different subnets.")
			}
			return details, ""
		},
	}.check(facts)
}

func loggedNotReady(facts *Facts) []finding.Finding {
	return pairCheck{
		id: ReceiverNotReady, severity: finding.Critical, headline: "A sender gave up on a receiver that had no buffer posted", fits: blaming(logs.PeerNotReady), blamesPeer: true,
		says: withStatus("gave up on %s, which had no receive posted"),
		advise: func(*logs.Event) ([]string, string) {
			return []string{"The peer answered each time, so the network works: its program is stalled or too slow."}, ""
		},
	}.check(facts)
}

func loggedRefusals(facts *Facts) []finding.Finding {
	return pairCheck{
		id: FatalNAK, severity: finding.Critical, fits: blaming(logs.Refused),
		says: withStatus("had a request refused by %s"),
		advise: func(*logs.Event) ([]string, string) {
			return []string{"The fault is in the request or in the peer's memory, not in the network."}, ""
		},
	}.check(facts)
}

func loggedPeerFailures(facts *Facts) []finding.Finding {
	return pairCheck{
		id: HostError, severity: finding.Critical, headline: "A peer answered wrongly or gave up", fits: blaming(logs.PeerFailed), blamesPeer: true,
		says: withStatus("got a wrong or aborted answer from %s"),
		advise: func(*logs.Event) ([]string, string) {
			return nil, "Read the peer's own log and kernel log, and compare the two ends' firmware."
		},
	}.check(facts)
}

func loggedConnectFailures(facts *Facts) []finding.Finding {
	return pairCheck{
		id: ConnectFailed, severity: finding.Critical, headline: "A connection could not be set up",
		fits: ofKind(logs.Connect),
		says: func(e *logs.Event, peer string) string {
			return fmt.Sprintf("could not connect to %s (%s)", peer, e.Reason)
		},
		advise: func(e *logs.Event) ([]string, string) {
			switch {
			case strings.Contains(e.Reason, "timed out"), strings.Contains(e.Reason, "unreachable"):
				return []string{"Most likely the peer's GID, or the gateway to it, did not resolve. No RDMA packet was sent."},
					"Check the route and the neighbour entry from this card's own address, and that both cards are on rails that reach each other."
			case strings.Contains(e.Reason, "Invalid argument"), strings.Contains(e.Reason, "No such device"):
				return []string{"The driver refused the address, which most often means a wrong GID index."},
					"Run show_gids at both ends, and choose a v2 row with the card's routable address."
			case strings.Contains(e.Reason, "ibv_"):
				return nil, "Check the GID index with show_gids at both ends, then the route and the neighbour entry from this card's own address."
			}
			return nil, ""
		},
	}.check(facts)
}

// hostCheck finds, in the logs, one kind of failure of the host that logs it.
type hostCheck struct {
	id       string
	severity finding.Severity
	headline string
	fits     func(*logs.Event) bool
	// says completes a sentence whose subject is the host.
	says         func(*logs.Event) string
	detail, next string
	// unproven says that the line does not put the fault on its host.
	unproven bool
}

func (c hostCheck) check(facts *Facts) []finding.Finding {
	events := eventsWhere(facts.Logs, c.fits)
	if len(events) == 0 {
		return nil
	}
	d := facts.directory()
	hosts := groupBy(events, func(e *logs.Event) string { return d.reporter(e).id() })
	groups := hosts
	if len(hosts) > maxLogGroups {
		groups = [][]*logs.Event{events}
	}
	var found []finding.Finding
	for _, group := range groups {
		e, host := group[0], d.reporter(group[0])
		f := logFinding(facts, c.id, c.severity, group, host)
		f.Headline, f.Next, f.Summary = c.headline, c.next, host.subject()+" "+c.says(e)+onQP(e)+"."
		if c.detail != "" {
			f.Details = append([]string{c.detail}, f.Details...)
		}
		if len(hosts) > maxLogGroups {
			f.Summary = fmt.Sprintf("%s logged the same failure, which points at how they are all set up. First: %s", human.Count(len(hosts), "host"), f.Summary)
			f.Hosts, f.Also, f.Alone = nil, nil, true
		} else if !c.unproven {
			f.Culprit = cmp.Or(host.host(), e.Device)
		}
		showQP(facts, group, &f)
		found = append(found, f)
	}
	return found
}

// reports words an event that has the log's own reason.
func reports(what string) func(*logs.Event) string {
	return func(e *logs.Event) string { return fmt.Sprintf("reports %s (%s)", what, e.Reason) }
}

func failedLocally(e *logs.Event) string { return "had a request fail with " + e.Status.String() }

func loggedHostErrors() []Check {
	isProtection := func(e *logs.Event) bool { return e.Kind == logs.Completion && e.Status == logs.LocalProtection }
	return []Check{
		hostCheck{
			id: HostError, severity: finding.Critical, fits: isProtection, says: failedLocally,
			detail: "The card could not reach a buffer on its own host, so this is not the network.",
			next:   "With GPU memory, check that PCIe ACS and the IOMMU allow peer-to-peer access; NCCL_NET_GDR_LEVEL=0 tests that. Otherwise look for a buffer that is not registered.",
		}.check,
		hostCheck{
			id: HostError, severity: finding.Critical, says: failedLocally,
			fits:   func(e *logs.Event) bool { return blaming(logs.ThisHost)(e) && !isProtection(e) },
			detail: "That status is the program's own doing, not the network's.",
			next:   "Check the sizes, keys and access flags of the buffers that the program posts.",
		}.check,
		hostCheck{
			id: HostError, severity: finding.Warning, headline: "A queue pair failed, and the log does not say why",
			fits: blaming(logs.Unplaced), says: failedLocally, unproven: true,
			next: "Read the kernel log of this host and of its peer around that time.",
		}.check,
		hostCheck{
			id: HostError, severity: finding.Critical, fits: ofKind(logs.Health), says: reports("that its card or firmware failed"),
			next: "Save the kernel log and 'devlink health show' for the vendor, then reset the card.",
		}.check,
		hostCheck{
			id: HostError, severity: finding.Warning, fits: ofKind(logs.Verbs), says: reports("a failed verbs call"),
			next: "Check the limit on locked memory (ulimit -l) inside the job, and for GPU memory that its peer-memory module is loaded.",
		}.check,
		loggedPeerFailures,
	}
}

// minFlaps is more link-downs than setting a port up takes, with its MTU and its QoS.
const minFlaps = 4

func loggedLinkFaults(facts *Facts) []finding.Finding {
	isDown := func(inKernel bool) func(*logs.Event) bool {
		return func(e *logs.Event) bool { return e.Kind == logs.LinkDown && (e.Format == "kernel") == inKernel }
	}
	isFlapping := func(e *logs.Event) bool { return isDown(true)(e) && e.Count >= minFlaps }
	return slices.Concat(
		hostCheck{id: LinkFault, severity: finding.Warning, fits: ofKind(logs.Module), says: reports("a faulty cable or module")}.check(facts),
		hostCheck{id: LinkFault, severity: finding.Warning, fits: isDown(false), says: reports("that a port went down under the job")}.check(facts),
		hostCheck{
			id: LinkFault, severity: finding.Warning, fits: isFlapping,
			says: func(e *logs.Event) string { return "reports that a link went down " + human.Count(e.Count, "time") },
		}.check(facts),
		hostCheck{
			id: LinkFault, severity: finding.Info, fits: func(e *logs.Event) bool { return isDown(true)(e) && !isFlapping(e) }, says: reports("that a link which was up went down"), unproven: true,
			detail: "Setting a port up does that too. It is a fault if nobody was at work on it then.",
		}.check(facts),
	)
}

func loggedSlots(facts *Facts) []finding.Finding {
	return hostCheck{
		id: PCIeFault, severity: finding.Warning, fits: ofKind(logs.Slot), says: reports("that a card's PCIe slot holds it back"),
		next: "Compare LnkSta with LnkCap in 'lspci -vv', and move the card to a slot that has its lanes and its power.",
	}.check(facts)
}

func loggedBusErrors(facts *Facts) []finding.Finding {
	return hostCheck{
		id: PCIeFault, severity: finding.Warning, headline: "A card's PCIe link failed", fits: ofKind(logs.Bus), says: reports("an error on a card's PCIe link"),
		next: "Read the AER status in 'lspci -vv', then reseat the card or move it to another slot.",
	}.check(facts)
}

func loggedFallback(facts *Facts) []finding.Finding {
	return hostCheck{
		id: NoRoCE, severity: finding.Warning, headline: "The job runs over TCP sockets, not RoCE",
		fits: ofKind(logs.Fallback), says: reports("that NCCL does not use RDMA"), unproven: true,
		detail: "That does no harm to a job on one host. Between hosts it is many times slower.",
		next:   "Run ibv_devinfo inside the job's container, and check NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET.",
	}.check(facts)
}
