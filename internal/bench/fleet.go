package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fabric"
)

const (
	fleetHosts = 512
	fleetRails = 8
	// fleetGroup hosts all talk to each other, so each device has seven peers.
	fleetGroup = 8
	sickHost   = 3
)

// mergeFleet merges a report for each device of each host, of which one host is sick.
func mergeFleet(b *bench) error {
	groups := max(b.scaled(fleetHosts/fleetGroup), 4)
	quarter, whole := filepath.Join(b.dir, "fleet", "quarter"), filepath.Join(b.dir, "fleet")
	if err := os.RemoveAll(whole); err != nil {
		return err
	}
	size, err := b.fleetReports(groups, func(group int) string {
		if group < groups/4 {
			return quarter
		}
		return filepath.Join(whole, "rest")
	})
	if err != nil {
		return err
	}
	b.heading("fleet: %s, %s", human.Count(groups*fleetGroup*fleetRails, "report"), human.Bytes(size))
	times, err := b.race(b.ours("fleet", quarter), b.ours("fleet", whole))
	if err != nil {
		return err
	}
	b.ratio("time against a quarter as many", times[1], times[0], 5)
	b.resident(times[1], 256*megabyte)
	var report struct{ Fleet fleet.Result }
	if err := readJSON(b.reportPath(), &report); err != nil {
		return err
	}
	var wrong []string
	if s := report.Fleet.Suspects; len(s) != 1 || s[0].Host != fabric.Name(sickHost) || s[0].Doubt != "" {
		wrong = append(wrong, fmt.Sprintf("the suspects are %+v, want %s", s, fabric.Name(sickHost)))
	}
	if got := len(report.Fleet.Hosts); got != groups*fleetGroup {
		wrong = append(wrong, fmt.Sprintf("%d hosts, want %d", got, groups*fleetGroup))
	}
	b.agrees(wrong)
	return nil
}

// fleetReports has collect make one sick group's reports and one healthy
// group's, and copies those under the names and addresses of every group and rail.
func (b *bench) fleetReports(groups int, folderOf func(group int) string) (size int, err error) {
	sick, err := b.groupReports(fabric.Mesh(fleetGroup, sickHost))
	if err != nil {
		return 0, err
	}
	healthy, err := b.groupReports(fabric.Mesh(fleetGroup))
	if err != nil {
		return 0, err
	}
	hostName := regexp.MustCompile(`node\d`)
	for group := range groups {
		if err := os.MkdirAll(folderOf(group), 0o777); err != nil {
			return 0, err
		}
		for i := range fleetGroup * fleetRails {
			host, rail, text := i/fleetRails, i%fleetRails, healthy[i/fleetRails]
			if group == 0 && rail == 0 {
				text = sick[host]
			}
			name, device := fabric.Name(group*fleetGroup+host+1), "mlx5_"+strconv.Itoa(rail)
			text = hostName.ReplaceAll(text, []byte(name))
			text = bytes.ReplaceAll(text, []byte(fabric.Device), []byte(device))
			text = bytes.ReplaceAll(text, []byte("10.0.0."), fmt.Appendf(nil, "10.%d.%d.", rail+group>>8*fleetRails, group&0xff))
			if err := os.WriteFile(filepath.Join(folderOf(group), name+"-"+device+".json"), text, 0o666); err != nil {
				return 0, err
			}
			size += len(text)
		}
	}
	return size, nil
}

func (b *bench) groupReports(streams []fabric.Stream) ([][]byte, error) {
	dir, err := os.MkdirTemp(b.dir, "group")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := fabric.Run(1, streams).Save(dir); err != nil {
		return nil, err
	}
	if _, err := b.measure(nil, b.binary, "collect", filepath.Join(dir, "{host}-{device}.pcapng"), "-o", dir); err != nil {
		return nil, err
	}
	reports := make([][]byte, fleetGroup)
	for i := range reports {
		if reports[i], err = os.ReadFile(filepath.Join(dir, fabric.Name(i+1)+"-"+fabric.Device+".json")); err != nil {
			return nil, err
		}
	}
	return reports, nil
}
