package host

import (
	"os"
	"path/filepath"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

// Meter reads one port's count of RDMA packets, cheaply enough to do so many times a second.
type Meter struct{ files []string }

// NewMeter returns a meter for the port, or nil if its driver counts no RDMA packets.
func NewMeter(device sysfs.Device, port sysfs.Port) *Meter {
	// The first folder that has such counters serves alone, since two would count each packet twice.
	for _, dir := range []string{
		filepath.Join(port.Dir, counters.SourceHWCounters),
		filepath.Join(port.Dir, counters.SourceCounters),
		filepath.Join(device.Dir, counters.SourceHWCounters),
	} {
		var m Meter
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if event := counters.EventOf(entry.Name()); event == counters.PacketsSent || event == counters.PacketsReceived {
				m.files = append(m.files, filepath.Join(dir, entry.Name()))
			}
		}
		if len(m.files) > 0 {
			return &m
		}
	}
	return nil
}

// Packets returns the RDMA packets sent and received so far. The value may be as old as the port's lifespan.
func (m *Meter) Packets() (uint64, error) {
	var total uint64
	for _, file := range m.files {
		n, err := readNumber(file)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
