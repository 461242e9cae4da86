package rules

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// QPFailed is the ID of work that failed for no known cause.
const QPFailed = "qp-failed"

func qpFailedRule() Rule {
	return Rule{
		ID:      QPFailed,
		Title:   "A queue pair failed",
		Meaning: "Work completed in error, which ends its connection. The counters do not say why.",
		Test: "A card counted more failed completions than flushes, and no refusal, local error or end of retries. " +
			"Where flushes are not counted, ordinary teardown may be the cause, and it is info.",
		Next:   "Find the first completion error in the application's log and in dmesg, and give those to triage.",
		Checks: []Check{fromCounters(countedFailedWork)},
	}
}

func countedFailedWork(facts *Facts) []finding.Finding {
	sure := false
	failed := movedBy(facts.Parties, perDevice(func(rows []counters.Row) counters.Total {
		if counters.Sum(rows, counters.RetriesExceeded, counters.RNRExceeded, counters.FatalReceived, counters.FatalSent, counters.LocalError).Count > 0 {
			return counters.Total{}
		}
		t, flushed := counters.Sum(rows, counters.FailedWork), counters.Sum(rows, counters.FlushedWork)
		t.Count -= min(t.Count, flushed.Count)
		isFinal := func(row counters.Row) bool { return row.As == "unrecoverable_err" && row.Moved() }
		sure = sure || t.Count > 0 && (flushed.Known() || slices.ContainsFunc(t.Rows, isFinal))
		return t
	}))
	if len(failed) == 0 {
		return nil
	}
	f := counterFinding(QPFailed, severityIf(sure, finding.Warning, finding.Info), failed)
	f.MayBe = []string{FatalNAK, NoResponse, ReceiverNotReady, HostError}
	f.Summary = "Work failed, and no counter says why: " + failed.did("had %s in error", "completion") + "."
	return []finding.Finding{f}
}

func countedLocalErrors(failed partyTotals) finding.Finding {
	f := counterFinding(HostError, finding.Warning, failed)
	f.Culprit = failed.onlyPlace()
	f.Summary = "Work failed within the host: " + failed.did("counted %s of keys, bounds or access", "local error") + "."
	return f
}
