// Command roce-pcap captures RoCE traffic and says what went wrong in it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Exit statuses.
const (
	exitDone       = 0
	exitFailOn     = 1 // a finding reached --fail-on
	exitRefused    = 2 // wrong usage, or input that cannot be read
	exitIncomplete = 3 // under --fail-on, too little could be judged for an all-clear
)

// errFailOn ends a command that did its job and found what --fail-on names.
var errFailOn = errors.New("a finding reached the --fail-on severity")

// errIncomplete ends one that found no such thing, in input that could not have shown it.
var errIncomplete = errors.New("too little could be judged")

func main() {
	// The first signal asks the command to finish with what it has; a second one ends it.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	err := dispatch(ctx, routeExtcap(os.Args[1:]))
	switch {
	case err == nil:
		os.Exit(exitDone)
	case errors.Is(err, errFailOn):
		os.Exit(exitFailOn)
	case errors.Is(err, errIncomplete):
		os.Exit(exitIncomplete)
	}
	warn("%v", err)
	if usage, ok := errors.AsType[*usageError](err); ok {
		fmt.Fprintf(os.Stderr, "Try '%s --help'.\n", usage.command)
	}
	os.Exit(exitRefused)
}

// warn writes one line to standard error.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, program+": "+human.Safe(fmt.Sprintf(format, args...)))
}

// catchBrokenPipe makes a closed pipe an error from Write, so that it no longer ends the process.
func catchBrokenPipe() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // not Ignore, which a child would inherit
}
