package workload

import (
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/scenario"
)

// Incidents returns the stories of slow jobs.
func Incidents() []scenario.Incident {
	mirror := func(play func() *Traffic) func(string) capture.Source {
		return func(name string) capture.Source { return play().Source(View{Name: name}) }
	}
	job := Job{Seed: 1, Hosts: []int{1, 2, 3, 4, 5, 6}, Steps: 12, Size: 64 << 10, Compute: 2 * time.Millisecond, Jitter: 60 * us}
	late := job
	late.Straggler, late.Delay = 4, 1500*us
	storage := Storage{Seed: 1, Servers: []time.Duration{100 * us, 110 * us, 4000 * us, 95 * us}, Batches: 12, Depth: 8, Size: 32 << 10}
	return []scenario.Incident{{
		Name: "straggler", Finding: "straggler", Mirror: mirror(late.Play),
		Story: "nothing is lost, but 10.1.0.4 joins each all-reduce of a ring of six 1.5 ms late",
	}, {
		Name: "even-ring", Mirror: mirror(job.Play),
		Story: "the same ring with every host on time, to give to diff beside straggler",
	}, {
		Name: "slow-target", Finding: "slow-server", Mirror: mirror(storage.Play),
		Story: "nothing is lost, but the NVMe-oF target 10.1.0.13 takes 4 ms over a command, and three others 0.1 ms",
	}}
}
