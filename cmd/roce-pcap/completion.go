package main

import (
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// offerForFlag completes a flag's values from its help: from a list such as "FORMAT: text, json or html", or from the name of its argument.
func offerForFlag(f *pflag.Flag) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		value, usage := pflag.UnquoteUsage(f)
		list := regexp.MustCompile(regexp.QuoteMeta(value) + `: ((?:[a-z0-9-]+, )*[a-z0-9-]+ or [a-z0-9-]+)(?:$| \(|;)`).FindStringSubmatch(usage)
		switch {
		case list != nil:
			return strings.Split(strings.Replace(list[1], " or ", ", ", 1), ", "), cobra.ShellCompDirectiveNoFileComp
		case value == "FOLDER" || value == "DIR":
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		return offerFor(value)(cmd, args, typed)
	}
}

// offerFor completes what a synopsis, or the name of an argument, calls for.
func offerFor(synopsis string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		switch {
		case strings.HasPrefix(synopsis, "-"): // its arguments belong to flags
		case regexp.MustCompile("FILE|BEFORE|REPORT|INPUT|GOOD").MatchString(synopsis):
			return nil, cobra.ShellCompDirectiveDefault
		case strings.Contains(synopsis, "DEVICE"):
			for _, class := range []string{"infiniband", "net"} {
				devices, _ := os.ReadDir("/sys/class/" + class)
				for _, device := range devices {
					words = append(words, device.Name())
				}
			}
		case strings.Contains(synopsis, "FINDING"):
			for _, rule := range rules.Rules() {
				words = append(words, cobra.CompletionWithDesc(rule.ID, rule.Title))
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}
