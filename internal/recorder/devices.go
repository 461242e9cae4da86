package recorder

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// DeviceList is the device list for programs.
type DeviceList struct {
	Schema   int           `json:"schema"`
	Backends []string      `json:"backends"`
	Devices  []live.Device `json:"devices"`
}

// WriteDevices writes the device list, then what to do about those that cannot capture.
func WriteDevices(w io.Writer, devices []live.Device, style render.Style) error {
	page := render.NewPage(style)
	var rdma, netdevs [][]string
	for _, d := range devices {
		rate, answer := "-", "no"
		if d.Speed > 0 {
			rate = human.Rate(float64(d.Speed))
		}
		if d.CanCapture {
			answer = "yes, with " + d.Backend
		}
		row := []string{d.Name, d.RDMA, d.Driver, d.State, rate, strings.Join(d.RoCEVersions, " "), answer}
		if d.Kind == "rdma" {
			row[1] = d.Netdev
			rdma = append(rdma, dashed(row))
		} else {
			netdevs = append(netdevs, dashed(row))
		}
	}
	page.Heading("RDMA devices")
	if len(rdma) == 0 {
		page.Paragraph(render.Plain, "  ", "None. This host can still capture the RoCE that a mirror port or a TAP sends to a netdev.")
	} else {
		page.Table([]string{"Device", "Netdev", "Driver", "State", ">Rate", "RoCE", "Capture RoCE here?"}, rdma)
	}
	if len(netdevs) > 0 {
		page.Heading("Netdevs")
		page.Table([]string{"Device", "RDMA", "Driver", "State", ">Rate", "RoCE", "Capture RoCE here?"}, netdevs)
	}
	writeObstacles(page, devices)
	if slices.ContainsFunc(devices, func(d live.Device) bool { return d.CanCapture && d.Backend != live.RingBackend }) {
		page.Blank()
		page.Paragraph(render.Plain, "", "The RDMA sniffer has not been run on hardware. 'roce-pcap devices --test DEVICE' tries it for a second.")
	}
	_, err := w.Write(page.Bytes())
	return err
}

func dashed(cells []string) []string {
	for i, cell := range cells {
		cells[i] = cmp.Or(cell, "-")
	}
	return cells
}

// writeObstacles gives each piece of advice once, with the devices that it is for.
func writeObstacles(page *render.Page, devices []live.Device) {
	type advice struct{ reason, fix string }
	const mostNames = 8
	var order []advice
	names := map[advice][]string{}
	for _, d := range devices {
		if a := (advice{d.Reason, d.Fix}); !d.CanCapture {
			if names[a] == nil {
				order = append(order, a)
			}
			names[a] = append(names[a], d.Name)
		}
	}
	if len(order) > 0 {
		page.Heading("Why not")
	}
	for _, a := range order {
		page.Paragraph(render.Plain, "  ", human.List(names[a], mostNames)+": "+a.reason)
		page.Line(render.Bold, "    %s", a.fix)
	}
}
