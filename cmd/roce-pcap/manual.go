package main

import (
	"context"
	"fmt"
	"os"
	"strings"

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
				_, err := os.Stdout.WriteString(manual(commands()))
				return err
			}
		},
	}
}

// roffPage builds a manual page.
type roffPage struct{ strings.Builder }

// write fills in a roff template. The arguments stay text.
func (p *roffPage) write(template string, texts ...string) {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`)
	args := make([]any, len(texts))
	for i, text := range texts {
		if text = escape.Replace(strings.Join(strings.Fields(text), " ")); strings.HasPrefix(text, ".") {
			text = `\&` + text
		}
		args[i] = text
	}
	fmt.Fprintf(p, template+"\n", args...)
}

func manual(listed []command) string {
	var p roffPage
	p.write(".TH ROCE-PCAP 1 \"\" \"%s %s\" \"User Commands\"\n.nh\n.ad l", program, version())
	p.write(".SH NAME\n%s \\- %s", program, tagline)
	p.write(".SH SYNOPSIS\n.B %s\n\\fICOMMAND\\fR [\\fIFLAGS\\fR] [\\fIARGUMENTS\\fR]", program)
	p.write(".SH DESCRIPTION\nFlags may come before or after the arguments. To see what it does, run\n.BR \"%s demo\" .", program)
	for _, c := range listed {
		p.write(".TP 20\n.B %s\n%s", c.name, c.summary)
	}
	p.write(".SH COMMANDS")
	for _, c := range listed {
		p.command(c)
	}
	p.write(".SH FINDINGS\n.B %s explain\nsays what each means, how it is decided and what to check.", program)
	for _, rule := range rules.Rules() {
		p.write(".TP 24\n.B %s\n%s", rule.ID, rule.Title)
	}
	p.write(".SH EXIT STATUS")
	p.write(".TP\n.B 0\n%s", "The job was done, whatever it found.")
	p.write(".TP\n.B 1\n%s", "A finding reached the --fail-on severity.")
	p.write(".TP\n.B 2\n%s", "Wrong usage, or input that cannot be read.")
	p.write(".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nIf set, output has no colour.")
	p.write(".TP\n.B SLURM_JOB_ID\nThe job on whose nodes\n.B collect\nruns.")
	p.write(".SH SEE ALSO\n.BR tcpdump (8),\n.BR rdma (8),\n.BR ethtool (8),\n.BR srun (1)")
	return p.String()
}

func (p *roffPage) command(c command) {
	p.write(".SS %s\n\\fB%s %[1]s\\fR [\\fIFLAGS\\fR] \\fI%[3]s\\fR", c.name, program, c.args)
	for paragraph := range strings.SplitSeq(c.about, "\n\n") {
		p.write(".PP\n%s", paragraph)
	}
	for _, o := range optionsOf(c) {
		if o.long == "help" {
			continue
		}
		p.write(".TP\n\\fB%s\\fR \\fI%s\\fR\n%s", strings.Join(o.spellings(), ", "), o.value, o.usage+o.defaultText())
	}
	for _, e := range c.examples {
		p.write(".PP\n.EX\n# %s\n%s\n.EE", e.purpose, e.line)
	}
}

// option is one flag, as the manual page and the completions need it.
type option struct {
	long, short string
	// value names its argument, and is empty if it takes none.
	value, usage, preset string
}

func optionsOf(c command) []option {
	var options []option
	flags, _ := c.flagSet()
	flags.VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		if f.NoOptDefVal != "" {
			value = ""
		}
		if !f.Hidden {
			options = append(options, option{f.Name, f.Shorthand, value, usage, f.DefValue})
		}
	})
	return options
}

func (o option) spellings() []string {
	if o.short != "" {
		return []string{"-" + o.short, "--" + o.long}
	}
	return []string{"--" + o.long}
}

func (o option) defaultText() string {
	switch o.preset {
	case "", "0", "0s", "false", "[]":
		return ""
	}
	return " (default " + o.preset + ")"
}
