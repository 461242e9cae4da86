package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/dumps"
	"github.com/roce-pcap/roce-pcap/internal/formats"
)

func snapshotCommand() command {
	return command{
		name:    "counters snapshot",
		args:    "[DEVICE...]",
		summary: "Save this host's RDMA and NIC counters, or watch them move",
		about: `Reads every RDMA device, or those named, into one JSON file: the port's counters and hw_counters in sysfs,
			RDMA netlink statistics with the optional and per-QP ones, the netdev's ethtool statistics, and the settings that the kernel offers. A DEVICE is an
			RDMA device, a device and port such as mlx5_0/1, or a netdev.

			It changes nothing and needs no privilege. What is missing or forbidden is noted in the file and skipped.`,
		examples: []example{
			{"take one before the job and one after it", "roce-pcap counters snapshot -o before.json"},
			{"print what moves on one device, each second", "roce-pcap counters snapshot mlx5_0 --interval 1s"},
		},
		setup: setupSnapshot,
	}
}

func diffCommand() command {
	return command{
		name:    "counters diff",
		args:    "BEFORE AFTER | NAME=BEFORE,AFTER...",
		summary: "Show which counters moved between two dumps, and what that means",
		about: `Shows the counters that moved, by group, and diagnoses from them. Give two dumps of one host or switch, or a
			NAME and two dumps for each of several; a NAME may repeat. The hosts given are taken to be all the parties.

			Dumps are recognised by content, and one file may hold several: ` + formats.Names(formats.Counters) + ".",
		examples: []example{
			{"one host", "roce-pcap counters diff before.json after.json"},
			{"both ends and the switch between them", "roce-pcap counters diff a=a0.txt,a1.txt b=b0.txt,b1.txt leaf=leaf0.txt,leaf1.txt"},
		},
		setup: setupCountersDiff,
	}
}

func setupCountersDiff(flags *pflag.FlagSet) action {
	output := addOutputFlags(flags)
	var expect expectFlags
	expect.add(flags)
	flags.BoolVar(&output.AllCounters, "all", false, "list every counter that moved, not just the first few of each group")
	return func(ctx context.Context, args []string) error {
		pairs, err := diffArguments(args)
		if err != nil {
			return err
		}
		if err := output.check(dumpFiles(pairs)); err != nil {
			return err
		}
		job := newJob("counters diff")
		job.Expect = expect.expect()
		if job.Given, err = dumps.Load(pairs); err != nil {
			return err
		}
		return output.report(ctx, job)
	}
}

func diffArguments(args []string) ([]dumps.Pair, error) {
	isFile := func(arg string) bool { return pathExists(arg) || !strings.Contains(arg, ",") }
	if len(args) == 2 && isFile(args[0]) && isFile(args[1]) {
		return []dumps.Pair{{Before: args[0], After: args[1]}}, nil
	}
	if len(args) == 0 || slices.ContainsFunc(args, isFile) {
		return nil, usagef("give two dumps, BEFORE AFTER, or NAME=BEFORE,AFTER for each host or switch; triage reads a single dump")
	}
	return parseDumpPairs(args)
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, os.ErrNotExist)
}

func parseDumpPairs(specs []string) ([]dumps.Pair, error) {
	var pairs []dumps.Pair
	for _, spec := range specs {
		// A file's own name may hold "=" or ",", so a reading under which both files exist comes first.
		choices := splitsOf("", spec)
		if name, files, ok := strings.Cut(spec, "="); ok && name != "" {
			choices = append(splitsOf(name, files), choices...)
		}
		if len(choices) == 0 {
			return nil, usagef("%q: want [NAME=]BEFORE,AFTER, two files with a comma between them", spec)
		}
		found := slices.IndexFunc(choices, func(p dumps.Pair) bool { return pathExists(p.Before) && pathExists(p.After) })
		pairs = append(pairs, choices[max(found, 0)])
	}
	return pairs, nil
}

// splitsOf returns the ways to read files as two names.
func splitsOf(name, files string) []dumps.Pair {
	var pairs []dumps.Pair
	for i := 1; i < len(files)-1; i++ {
		if files[i] == ',' {
			pairs = append(pairs, dumps.Pair{Name: name, Before: expandHome(files[:i]), After: expandHome(files[i+1:])})
		}
	}
	return pairs
}

// expandHome does what the shell does not do after a comma.
func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	return path
}

func dumpFiles(pairs []dumps.Pair) []string {
	var files []string
	for _, pair := range pairs {
		files = append(files, pair.Before, pair.After)
	}
	return files
}
