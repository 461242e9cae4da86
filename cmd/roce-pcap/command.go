package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"
)

const (
	program   = "roce-pcap"
	tagline   = "find what went wrong on a RoCE fabric, from captures, counters and logs"
	helpWidth = 100
)

// command declares one command. Cobra makes dispatch, --help, the manual page and the completions from these.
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
		triageCommand(), analyzeCommand(), compareCommand(), runsCommand(), connectionsCommand(), packetsCommand(), snapshotCommand(), diffCommand(),
		devicesCommand(), captureCommand(), watchCommand(), collectCommand(), extcapCommand(), fleetCommand(),
		anonymizeCommand(), demoCommand(), explainCommand(), versionCommand(), manCommand(),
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
