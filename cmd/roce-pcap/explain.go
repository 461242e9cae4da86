package main

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

func explainCommand() command {
	return command{
		name:    "explain",
		args:    "[FINDING]",
		summary: "Say what a finding means, how it is decided and what to check",
		about:   "With no argument, lists every finding that a report can hold.",
		examples: []example{
			{"list the findings", "roce-pcap explain"},
			{"read about one", "roce-pcap explain packet-loss"},
		},
		setup: func(*pflag.FlagSet) action { return explain },
	}
}

func explain(_ context.Context, ids []string) error {
	page := render.NewPage(styleOf(os.Stdout))
	if len(ids) == 0 {
		var rows [][]string
		for _, rule := range rules.Rules() {
			rows = append(rows, []string{rule.ID, rule.Title})
		}
		page.Table([]string{"Finding", "Meaning"}, rows)
	}
	for _, id := range ids {
		rule, found := rules.Lookup(strings.ReplaceAll(strings.ToLower(id), "_", "-"))
		if !found {
			return usagef("there is no finding %q; '%s explain' lists them", id, program)
		}
		page.Heading(rule.ID + ": " + rule.Title)
		writeProse(page, rule.Meaning)
		page.Heading("How it is decided")
		page.Paragraph(render.Plain, "  ", strings.Join(strings.Fields(rule.Test), " "))
		page.Heading("What to check")
		page.Paragraph(render.Plain, "  ", strings.Join(strings.Fields(rule.Next), " "))
	}
	return page.Print(os.Stdout)
}

// writeProse rewraps paragraphs that are set apart by blank lines.
func writeProse(page *render.Page, text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		page.Blank()
		page.Paragraph(render.Plain, "", strings.Join(strings.Fields(paragraph), " "))
	}
}
