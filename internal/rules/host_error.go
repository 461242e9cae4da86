package rules

import "github.com/roce-pcap/roce-pcap/internal/counters"

// HostError is the ID of this finding.
const HostError = "host-error"

func hostErrorRule() Rule {
	return Rule{
		ID:    HostError,
		Title: "A host failed a request by itself",
		Meaning: `The card, its firmware, its access to memory or the program failed, and the network had no part in it.
The queue pair then stops answering, so its peers go on to report timeouts.`,
		Test: `A log has a completion with a local status (1, 2, 4, 6 or 8), a bad or aborted answer (7 or 16, which blame the peer), a failed
verbs call, or a firmware failure; or a counter of local errors rose. A flush (5) is never one.
Or a counter of local errors rose, or a storage server completes three or more reads or writes with an error.`,
		Next:     `Read the program's first completion error, and the kernel log of that host.`,
		Explains: []string{NoResponse, FatalNAK},
		Checks: append(loggedHostErrors(),
			onRise(counters.LocalError, countedLocalErrors), sinceBoot(HostError, counters.LocalError), perPoint((*judge).failingServers)),
	}
}
