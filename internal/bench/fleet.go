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
func mergeFleet(b *bench) {
	groups := max(b.scaled(fleetHosts/fleetGroup), 4)
	quarter, whole := filepath.Join(b.dir, "fleet", "quarter"), filepath.Join(b.dir, "fleet")
	check(os.RemoveAll(whole))
	size := b.fleetReports(groups, func(group int) string {
		if group < groups/4 {
			return quarter
		}
		return filepath.Join(whole, "rest")
	})
	b.heading("fleet: %s, %s", human.Count(groups*fleetGroup*fleetRails, "report"), human.Bytes(size))
	times := b.race(b.ours("fleet", quarter), b.ours("fleet", whole))
	b.ratio("time against a quarter as many", times[1], times[0], 5)
	b.resident(times[1], 256*megabyte)
	merged := lastReport[struct{ Fleet fleet.Result }](b).Fleet
	var wrong []string
	if s := merged.Suspects; len(s) != 1 || s[0].Host != fabric.Name(sickHost) || s[0].Doubt != "" {
		wrong = append(wrong, fmt.Sprintf("the suspects are %+v, want %s", s, fabric.Name(sickHost)))
	}
	if got := len(merged.Hosts); got != groups*fleetGroup {
		wrong = append(wrong, fmt.Sprintf("%d hosts, want %d", got, groups*fleetGroup))
	}
	b.agrees(wrong)
}

// fleetReports has collect make one sick group's reports and one healthy
// group's, and copies those under the names and addresses of every group and rail.
func (b *bench) fleetReports(groups int, folderOf func(group int) string) (size int) {
	sick, healthy := b.groupReports(fabric.Mesh(fleetGroup, sickHost)), b.groupReports(fabric.Mesh(fleetGroup))
	hostName := regexp.MustCompile(`node\d`)
	for group := range groups {
		check(os.MkdirAll(folderOf(group), 0o777))
		for i := range fleetGroup * fleetRails {
			host, rail, text := i/fleetRails, i%fleetRails, healthy[i/fleetRails]
			if group == 0 && rail == 0 {
				text = sick[host]
			}
			name, device := fabric.Name(group*fleetGroup+host+1), "mlx5_"+strconv.Itoa(rail)
			text = hostName.ReplaceAll(text, []byte(name))
			text = bytes.ReplaceAll(text, []byte(fabric.Device), []byte(device))
			text = bytes.ReplaceAll(text, []byte("10.0.0."), fmt.Appendf(nil, "10.%d.%d.", rail+group>>8*fleetRails, group&0xff))
			check(os.WriteFile(filepath.Join(folderOf(group), name+"-"+device+".json"), text, 0o666))
			size += len(text)
		}
	}
	return size
}

func (b *bench) groupReports(streams []fabric.Stream) [][]byte {
	dir := must(os.MkdirTemp(b.dir, "group"))
	defer os.RemoveAll(dir)
	check(fabric.Run(1, streams).Save(dir))
	must(b.measure(nil, b.binary, "collect", filepath.Join(dir, "{host}-{device}.pcapng"), "-o", dir))
	reports := make([][]byte, fleetGroup)
	for i := range reports {
		reports[i] = must(os.ReadFile(filepath.Join(dir, fabric.Name(i+1)+"-"+fabric.Device+".json")))
	}
	return reports
}
