package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/render"
)

// dispatch runs the command that args start with.
func dispatch(ctx context.Context, args []string) error {
	root := newRoot()
	root.SetArgs(args)
	ran, err := root.ExecuteContextC(ctx)
	if usage, ok := errors.AsType[*usageError](err); ok {
		usage.command = ran.CommandPath()
	}
	return err
}

func newRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: program, Short: tagline, Args: cobra.ArbitraryArgs, RunE: noSuchCommand, SilenceErrors: true, SilenceUsage: true,
		Long:                       fmt.Sprintf("%s: %s.\nNew here? Run '%[1]s demo'.", program, tagline),
		SuggestionsMinimumDistance: 2, DisableFlagsInUseLine: true, FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
	}
	root.Flags().Bool("version", false, "show the version")
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usagef("%v", err) })
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", fmt.Sprintf(".FlagUsagesWrapped %d ", helpWidth)))
	families := map[string]*cobra.Command{}
	for _, c := range commands() {
		family, name, nested := strings.Cut(c.name, " ")
		if !nested {
			root.AddCommand(c.cobra(c.name))
			continue
		}
		if families[family] == nil {
			families[family] = &cobra.Command{Use: family, Short: "Save counters, or compare two dumps", RunE: noSuchCommand, DisableFlagsInUseLine: true}
			root.AddCommand(families[family])
		}
		families[family].AddCommand(c.cobra(name))
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short, completion.Args, completion.RunE = "Write a shell's completion script", nil, noSuchCommand
	return root
}

func (c command) cobra(name string) *cobra.Command {
	page := render.NewPage(render.Style{Width: helpWidth})
	writeProse(page, c.about)
	var examples []string
	for _, e := range c.examples {
		examples = append(examples, "  # "+e.purpose, "  "+e.line)
	}
	cmd := &cobra.Command{
		Use: strings.TrimSpace(name + " [FLAGS] " + c.args), Short: c.summary, Long: string(page.Bytes()),
		Example: strings.Join(examples, "\n"), DisableFlagsInUseLine: true, ValidArgsFunction: offerFor(c.args),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	run := c.setup(flags)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args) }
	flags.VisitAll(func(f *pflag.Flag) { _ = cmd.RegisterFlagCompletionFunc(f.Name, offerForFlag(f)) }) // fails only for a flag that is not there
	return cmd
}

// noSuchCommand answers a command line that stops short of a command.
func noSuchCommand(cmd *cobra.Command, args []string) error {
	if asked, _ := cmd.Flags().GetBool("version"); asked {
		return dispatch(cmd.Context(), []string{"version"})
	}
	switch {
	case cmd.HasParent():
		var names []string
		for _, child := range cmd.Commands() {
			names = append(names, child.Name())
		}
		return usagef("%s needs one of: %s", cmd.Name(), strings.Join(names, ", "))
	case len(args) == 0:
		cmd.PrintErr(cmd.UsageString())
		return usagef("no command given")
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q; did you mean %s?", args[0], near[0])
	} else if _, err := os.Stat(args[0]); err == nil {
		return usagef("%s is a file, not a command; to read it, run '%s triage %s'", args[0], program, human.ShellWord(args[0]))
	}
	return usagef("unknown command %q", args[0])
}
