package host

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/nldev"
)

// netlinkSets returns a port's counters, and then the sets bound to its QPs.
func netlinkSets(device string, number int) (sets []counters.Set, err error) {
	port, err := nldev.Open(device, number)
	if err != nil {
		return nil, err
	}
	defer port.Close()
	set := counters.Set{Source: counters.SourceNetlink, Device: device, Port: number}
	if set.Values, err = port.Counters(); err != nil {
		return nil, err
	} else if len(set.Values) > 0 {
		sets = append(sets, set)
	}
	bound, err := port.Sets()
	if err != nil {
		return sets, fmt.Errorf("per-QP counters: %w", err)
	}
	for _, b := range bound {
		set.ID, set.QueuePairs, set.Values = &b.ID, b.QueuePairs, b.Values
		sets = append(sets, set)
	}
	return sets, nil
}
