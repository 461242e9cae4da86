package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/capture/live"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// release is set by the linker in packaged builds: -X main.release=1.2.3.
var release string

// version returns the release, or else the version that the go command gave the build.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return cmp.Or(strings.Trim(strings.TrimPrefix(info.Main.Version, "v"), "()"), "devel")
	}
	return cmp.Or(release, "devel")
}

// application is how the program signs the files that it writes.
func application() string { return program + " " + version() }

// commit describes the revision that a build was made from.
func commit(settings []debug.BuildSetting) string {
	vcs := map[string]string{}
	for _, s := range settings {
		vcs[s.Key] = s.Value
	}
	if vcs["vcs.revision"] == "" {
		return "not recorded in this build"
	}
	text := vcs["vcs.revision"] + ", " + vcs["vcs.time"]
	if vcs["vcs.modified"] == "true" {
		text += ", with uncommitted changes"
	}
	return text
}

func versionCommand() command {
	return command{
		name:    "version",
		summary: "Show the version, the commit and the capture back ends",
		about: `A build with no capture back end reads files only. Capture on a hardware RDMA device needs the
verbs back end, which is there if roce-pcap-verbs is installed beside this program, or else libpcap.
'roce-pcap devices' says what this build can capture on this host.`,
		examples: []example{{"for a bug report", "roce-pcap version"}},
		setup: func(*pflag.FlagSet) action {
			return func(_ context.Context, args []string) error {
				if len(args) > 0 {
					return usagef("version takes no arguments")
				}
				var settings []debug.BuildSetting
				if info, ok := debug.ReadBuildInfo(); ok {
					settings = info.Settings
				}
				backends := cmp.Or(strings.Join(live.Backends(), ", "), "none: this build reads files only")
				if len(live.Backends()) > 0 && !slices.Contains(live.Backends(), live.VerbsBackend) {
					backends += " (" + sniffer.Program + " is not installed)"
				}
				_, err := fmt.Printf("%s %s\ncommit   %s\nbuilt    %s, %s/%s\ncapture  %s\nreports  JSON schema %d\n",
					program, version(), commit(settings), runtime.Version(), runtime.GOOS, runtime.GOARCH, backends, report.Schema)
				return err
			}
		},
	}
}
