package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/recorder"
)

// routeExtcap names the command for Wireshark, which runs a link to this program with flags alone.
func routeExtcap(args []string) []string {
	if len(args) > 0 && (strings.HasPrefix(args[0], "--extcap-") || args[0] == "--capture") {
		return slices.Concat([]string{"extcap"}, args)
	}
	return args
}

func extcapCommand() command {
	return command{
		name:    "extcap",
		summary: "Serve Wireshark, so that RDMA devices appear in its interface list",
		about: `Wireshark and tshark run this; there is no need to run it yourself. They find it through a link
			to roce-pcap in their extcap folder, which the .deb makes. 'tshark -G folders' names that folder.

			Each RoCE port is then an interface called roce-DEVICE. Wireshark calls a RoCE frame that
			is cut to its headers malformed; the interface's snap length of 0 keeps whole frames.`,
		examples: []example{{"what Wireshark is offered", "roce-pcap extcap --extcap-interfaces"}},
		setup: func(flags *pflag.FlagSet) action {
			var e recorder.Extcap
			list := flags.Bool("extcap-interfaces", false, "list the interfaces")
			flags.StringVar(&e.Interface, "extcap-interface", "", "use the interface `NAME`")
			links := flags.Bool("extcap-dlts", false, "list its link types")
			config := flags.Bool("extcap-config", false, "list its options")
			filter := flags.String("extcap-capture-filter", "", "check, or capture with, the libpcap `FILTER`")
			flags.String("extcap-version", "", "take note of Wireshark's `VERSION`")
			flags.Lookup("extcap-version").NoOptDefVal = "unknown"
			capturing := flags.Bool("capture", false, "capture")
			flags.StringVar(&e.Job.Path, "fifo", "", "write the capture to the pipe `FILE`")
			hosts := flags.String("host", "", "keep traffic to or from the addresses in `LIST`")
			qps := flags.String("qp", "", "keep the connections with the queue pairs in `LIST`")
			device := addDeviceFlags(flags)
			return func(ctx context.Context, args []string) (err error) {
				if *capturing {
					// Wireshark waits for ever on a pipe that is never opened, so that comes before anything that can fail.
					pipe, err := os.OpenFile(e.Job.Path, os.O_WRONLY, 0)
					if err != nil {
						return err
					}
					defer pipe.Close()
				}
				if e.Job.Selection, err = parseSelection(*hosts, *qps); err != nil {
					return err
				}
				if e.Job.Live, err = device.options(strings.Fields(*filter), 0); err != nil {
					return err
				}
				switch {
				case len(args) > 0:
					return usagef("extcap takes no arguments, and got %q", args[0])
				case *list:
					return e.WriteInterfaces(os.Stdout, version())
				case *links:
					return e.WriteLinkTypes(os.Stdout)
				case *config:
					return e.WriteOptions(os.Stdout)
				case *capturing:
					ctx, release := liveContext(ctx)
					defer release()
					e.Job.Application = application()
					return e.Capture(ctx, console())
				case flags.Changed("extcap-capture-filter"): // Wireshark shows any output as the filter's fault
					if err := live.CheckFilter(*filter); err != nil {
						_, err = os.Stdout.WriteString(err.Error() + "\n")
						return err
					}
					return nil
				}
				return usagef("this command is for Wireshark to run")
			}
		},
	}
}

// parseSelection reads the fields of Wireshark's dialog, which may be empty.
func parseSelection(hosts, qps string) (s recorder.Selection, err error) {
	for text, value := range map[*string]pflag.Value{&hosts: listValue(&s.Hosts, parseNetwork), &qps: listValue(&s.QPs, parseQP)} {
		if strings.TrimSpace(*text) == "" {
			continue
		}
		if err := value.Set(*text); err != nil {
			return s, fmt.Errorf("%q: %w", *text, err)
		}
	}
	return s, nil
}
