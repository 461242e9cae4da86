package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const program = "roce-pcap"

// command is one row of the table behind dispatch, --help, the man page and the completions.
type command struct {
	name     string // one or two words
	args     string // the synopsis after the name
	summary  string // one line, no full stop
	about    string // paragraphs, apart by blank lines
	examples []example
	// setup declares the flags and returns what runs once they are parsed.
	setup func(flags *pflag.FlagSet) action
}

type example struct{ purpose, line string }

// action runs a command on its arguments. ctx ends at the first SIGINT or SIGTERM.
type action func(ctx context.Context, args []string) error

// commands lists every command, in the order that --help shows them.
func commands() []command {
	return []command{
		analyzeCommand(), compareCommand(), packetsCommand(), snapshotCommand(), diffCommand(),
		devicesCommand(), captureCommand(), watchCommand(), collectCommand(), fleetCommand(),
		demoCommand(), explainCommand(), versionCommand(), manCommand(), completionCommand(),
	}
}

// usageError is a mistake on the command line.
type usageError struct {
	command string // whose --help would set it right
	message string
}

func (e *usageError) Error() string { return e.message }

func usagef(format string, args ...any) error {
	return &usageError{command: program, message: fmt.Sprintf(format, args...)}
}

// flagSet returns the command's flags, --help among them, and its action.
func (c command) flagSet() (*pflag.FlagSet, action) {
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	run := c.setup(flags)
	flags.BoolP("help", "h", false, "show this help")
	return flags, run
}

func (c command) run(ctx context.Context, args []string) error {
	flags, run := c.flagSet()
	err := flags.Parse(args)
	if err != nil {
		err = usagef("%v", err)
	} else if help, _ := flags.GetBool("help"); help {
		return writeCommandHelp(os.Stdout, c, flags)
	} else {
		err = run(ctx, flags.Args())
	}
	var usage *usageError
	if errors.As(err, &usage) {
		usage.command = program + " " + c.name
	}
	return err
}

// dispatch runs the command that args start with.
func dispatch(ctx context.Context, args []string) error {
	switch {
	case len(args) == 0:
		_ = writeOverview(os.Stderr, commands())
		return usagef("no command given")
	case args[0] == "--version":
		args = []string{"version"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	}
	if isHelpFlag(args[0]) {
		return writeOverview(os.Stdout, commands())
	}
	var family []command
	var names []string
	for _, c := range commands() {
		words := strings.Fields(c.name)
		if len(args) >= len(words) && slices.Equal(args[:len(words)], words) {
			return c.run(ctx, args[len(words):])
		}
		if words[0] == args[0] {
			family, names = append(family, c), append(names, words[1])
		}
	}
	switch {
	case len(family) > 0 && slices.ContainsFunc(args, isHelpFlag):
		return writeOverview(os.Stdout, family)
	case len(family) > 0:
		return usagef("%s needs one of: %s", args[0], strings.Join(names, ", "))
	}
	if info, err := os.Stat(args[0]); err == nil && !info.IsDir() {
		return usagef("%s is a file, not a command; to read it, run '%s analyze %[1]s'", args[0], program)
	}
	return usagef("unknown command %q", args[0])
}

func isHelpFlag(arg string) bool { return arg == "-h" || arg == "--help" }
