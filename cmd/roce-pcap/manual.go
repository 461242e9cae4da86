package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/rules"
)

func manCommand() command {
	return command{
		name:     "man",
		summary:  "Write the manual page",
		about:    "Writes the manual page to standard output, as roff. It holds every command's help. The packages install it for you.",
		examples: []example{{"read it", "roce-pcap man | man -l -"}},
		setup: func(*pflag.FlagSet) action {
			return func(_ context.Context, args []string) error {
				if len(args) > 0 {
					return usagef("man takes no arguments; for one command, run '%s %s --help'", program, strings.Join(args, " "))
				}
				return writeManual(os.Stdout)
			}
		},
	}
}

// manualEnd closes the page, in Markdown.
const manualEnd = `# EXIT STATUS
**0**: the job was done, whatever it found.

**1**: a finding reached the --fail-on severity.

**2**: wrong usage, input that cannot be read, or a selection that matches nothing.

**3**: under --fail-on, no finding reached it, but too little could be judged for an all-clear.

# ENVIRONMENT
**NO_COLOR**: if set, output has no colour.

**SLURM_JOB_ID**: the job on whose nodes collect runs.
`

// writeManual writes one page, which holds each command's --help as it is printed.
func writeManual(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Flags may come before or after the arguments. To see what it does, run **%s demo**.\n\n# COMMANDS\n", program)
	root := newRoot()
	for _, c := range commands() {
		cmd, _, _ := root.Find(strings.Fields(c.name))
		fmt.Fprintf(&text, "### %s\n%s.\n\n```\n%s\n%s```\n\n", c.name, c.summary, cmd.Long, cmd.UsageString())
	}
	text.WriteString("# FINDINGS\n")
	for _, rule := range rules.Rules() {
		fmt.Fprintf(&text, "**%s**: %s.\n\n", rule.ID, rule.Title)
	}
	page := &cobra.Command{Use: program + " COMMAND", Short: tagline, Long: text.String() + manualEnd, DisableAutoGenTag: true}
	return doc.GenMan(page, &doc.GenManHeader{Source: application(), Manual: "User Commands"}, w)
}
