package recorder

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/counters/host"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

const (
	// lookoutPeriod is how often the counters are read while no RoCE has been captured.
	lookoutPeriod = time.Second
	// strayPackets is how many may pass between reading a counter and starting or stopping the capture on a quiet port.
	strayPackets = 10
)

// meter follows one RDMA port's packet count.
type meter struct {
	*host.Meter
	device live.Device
	first  uint64
}

// counted returns the packets since the start, unless the counters vanished or were reset.
func (m meter) counted() (uint64, bool) {
	now, err := m.Packets()
	return now - m.first, err == nil && now >= m.first
}

// Lookout notices RDMA traffic that a capture does not see.
type Lookout struct {
	device live.Device
	meters []meter // that of the captured port first
	quiet  atomic.Bool
}

// NewLookout follows the host's RoCE ports, but for those that are being captured elsewhere.
func NewLookout(root string, device live.Device, elsewhere []string) *Lookout {
	l := &Lookout{device: device}
	// The source has read the same folders, so these cannot fail.
	listed, _ := live.Devices(root)
	rdma, _ := sysfs.Devices(root)
	for _, d := range listed {
		own := d.Name == device.RDMA
		found, port, _ := sysfs.Find(rdma, d.Name)
		if d.Kind != "rdma" || !found.IsRoCE(port) || !own && (slices.Contains(elsewhere, d.Name) || slices.Contains(elsewhere, d.Netdev)) {
			continue
		}
		if m := host.NewMeter(found, port); m != nil && own {
			l.meters = slices.Insert(l.meters, 0, meter{Meter: m, device: d})
		} else if m != nil {
			l.meters = append(l.meters, meter{Meter: m, device: d})
		}
	}
	return l
}

// Start reads the counters that later ones are held against. The captured port comes last, nearest to the capture's start.
func (l *Lookout) Start() {
	for i := range slices.Backward(l.meters) {
		l.meters[i].first, _ = l.meters[i].Packets() // counted fails in the same way
	}
}

// SawRoCE tells the lookout that the capture works.
func (l *Lookout) SawRoCE() { l.quiet.Store(true) }

// own returns the meter of the captured port.
func (l *Lookout) own() (meter, bool) {
	if len(l.meters) == 0 || l.meters[0].device.Name != l.device.RDMA {
		return meter{}, false
	}
	return l.meters[0], true
}

// Run tells, once, of counters that move while no RoCE is captured. It returns when that is settled or ctx ends.
func (l *Lookout) Run(ctx context.Context, tell func(string)) {
	for !l.quiet.Load() {
		suspicion := l.unseen()
		if sleepUntil(ctx, time.Now().Add(lookoutPeriod)) != nil {
			return
		}
		// What was counted before has now had the time to be captured.
		if suspicion != "" && !l.quiet.Swap(true) {
			tell(suspicion)
		}
	}
}

// Finish has the last word on a capture too short for Run to judge.
func (l *Lookout) Finish(tell func(string)) {
	if !l.quiet.Swap(true) {
		if message := l.unseen(); message != "" {
			tell(message)
		}
	}
}

// unseen describes the captured port if it is busy, or else the busiest other one; "" if all are quiet.
func (l *Lookout) unseen() string {
	var busiest live.Device
	most := uint64(strayPackets)
	for _, m := range l.meters {
		if n, ok := m.counted(); ok && n > most {
			if busiest, most = m.device, n; busiest.Name == l.device.RDMA {
				break
			}
		}
	}
	if busiest.Name == "" {
		return ""
	}
	return fmt.Sprintf("%s has counted %s, and none was captured on %s: %s",
		busiest.Name, human.Count(most, "RDMA packet"), l.device.Name, l.advice(busiest))
}

func (l *Lookout) advice(busy live.Device) string {
	switch {
	case busy.Name == l.device.RDMA && busy.Backend == l.device.Backend:
		return "check the filter, if you gave one; traffic from a host to itself may never reach the port"
	case busy.CanCapture:
		return "use -i " + busy.Name
	}
	return fmt.Sprintf("the device to capture on is %s, but %s; %s", busy.Name, busy.Reason, busy.Fix)
}
