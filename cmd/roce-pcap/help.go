package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/report"
)

const (
	tagline   = "find what went wrong on a RoCE fabric, from captures and counters"
	helpWidth = 100
)

func writeOverview(w io.Writer, listed []command) error {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n\nUsage: %[1]s COMMAND [FLAGS] [ARGUMENTS]\n\nCommands:\n", program, tagline)
	for _, c := range listed {
		fmt.Fprintf(&b, "  %-19s%s\n", c.name, c.summary)
	}
	fmt.Fprintf(&b, "\nNew here? Run '%s demo'. '%[1]s COMMAND --help' has flags and examples.\n", program)
	_, err := io.WriteString(w, b.String())
	return err
}

func writeCommandHelp(w io.Writer, c command, flags *pflag.FlagSet) error {
	page := report.NewPage(report.Style{Width: helpWidth})
	page.Line(report.Plain, "%s", strings.TrimSpace("Usage: "+program+" "+c.name+" [FLAGS] "+c.args))
	writeProse(page, c.about)
	if len(c.examples) > 0 {
		page.Heading("Examples:")
	}
	for _, e := range c.examples {
		page.Line(report.Plain, "  # %s", e.purpose)
		page.Line(report.Plain, "  %s", e.line)
	}
	page.Heading("Flags:")
	_, err := fmt.Fprintf(w, "%s%s", page.Bytes(), flags.FlagUsagesWrapped(helpWidth))
	return err
}

// writeProse rewraps paragraphs that are set apart by blank lines.
func writeProse(page *report.Page, text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		page.Blank()
		page.Paragraph(report.Plain, "", strings.Join(strings.Fields(paragraph), " "))
	}
}
