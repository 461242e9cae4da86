package main

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/sysfs"
)

func devicesCommand() command {
	return command{
		name:    "devices",
		summary: "List where RoCE can be captured on this host, and why not elsewhere",
		about: `Lists the RDMA devices and the netdevs, with their mapping, driver, link rate and RoCE
			versions. For each it says whether this build and this user can capture RoCE there, and
			if not, what to do about it.

			A hardware card's own RoCE never passes its netdev, so capture on the RDMA device. A
			netdev is right for Soft-RoCE, and for the copies from a mirror port or a TAP.`,
		examples: []example{{"see what to give to capture -i", "roce-pcap devices"}},
		setup: func(flags *pflag.FlagSet) action {
			format := flags.String("format", "text", "write the list as `FORMAT`: text or json")
			root := flags.String("sysfs", sysfs.Root, "read sysfs from `DIR`")
			return func(_ context.Context, args []string) error {
				if len(args) > 0 {
					return usagef("devices takes no arguments, and got %q", args[0])
				}
				if *format != "text" && *format != "json" {
					return usagef("--format %q: want text or json", *format)
				}
				devices, err := live.Devices(*root)
				if err != nil {
					return err
				}
				if *format == "json" {
					return recorder.WriteDevicesJSON(os.Stdout, report.Schema, devices, live.Backends())
				}
				return recorder.WriteDevices(os.Stdout, devices, pageStyle(os.Stdout))
			}
		},
	}
}
