package main

import (
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

func devicesCommand() command {
	return command{
		name:    "devices",
		summary: "List where RoCE can be captured on this host, and why not elsewhere",
		about: `Lists the RDMA devices and the netdevs, with their mapping, driver, link rate and RoCE
			versions. For each it says whether this build and this user can capture RoCE there, and
			if not, what to do about it.

			A hardware card's own RoCE never passes its netdev, so capture on the RDMA device. A
			netdev is right for Soft-RoCE, and for the copies from a mirror port or a TAP.

			--test captures on one device for a second, and keeps no frame. It reports what the card
			granted, and the frames seen against the port's own count. The RDMA sniffer has not been
			run on hardware, so this output, which names no address, is what to send us.`,
		examples: []example{
			{"see what to give to capture -i", "roce-pcap devices"},
			{"try the sniffer, while a job runs", "sudo roce-pcap devices --test mlx5_0"},
		},
		setup: func(flags *pflag.FlagSet) action {
			format := flags.String("format", "text", "write the list as `FORMAT`: text or json")
			test := flags.String("test", "", "capture on `DEVICE` for a second, and report what works")
			var options live.Options
			addHostFlags(flags, &options)
			return func(ctx context.Context, args []string) error {
				if len(args) > 0 {
					return usagef("devices takes no arguments, and got %q", args[0])
				}
				if *format != "text" && *format != "json" {
					return usagef("--format %q: want text or json", *format)
				}
				if *test != "" {
					return testDevice(ctx, *test, options, *format == "json")
				}
				if options.Backend != "" {
					return usagef("--backend needs --test")
				}
				devices, err := live.Devices(options.Sysfs)
				if err != nil {
					return err
				}
				if *format == "json" {
					return printJSON(recorder.DeviceList{Schema: report.Schema, Backends: live.Backends(), Devices: devices})
				}
				return recorder.WriteDevices(os.Stdout, devices, styleOf(os.Stdout))
			}
		},
	}
}

func testDevice(ctx context.Context, device string, options live.Options, asJSON bool) error {
	ctx, release := liveContext(ctx)
	defer release()
	options.Promiscuous = true
	trial, err := recorder.Try(ctx, device, options)
	if trial.Schema, trial.Version = report.Schema, version(); asJSON {
		return cmp.Or(err, printJSON(trial))
	}
	return cmp.Or(err, trial.Write(os.Stdout, styleOf(os.Stdout)))
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
