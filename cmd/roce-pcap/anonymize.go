package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/anonymize"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

func anonymizeCommand() command {
	return command{
		name:    "anonymize",
		args:    "FILE... -o FOLDER",
		summary: "Copy captures and snapshots without your addresses, names, keys or data",
		about: `Writes each capture again as pcapng, and each counter snapshot as JSON, with addresses, MACs, GIDs,
host names and memory keys replaced, and zeros for payloads. Networks keep their shared prefixes, and checksums
and ICRCs stay right or wrong, so the copies give the same findings. Times, sizes, VLANs and QP numbers stay.

The files of one run can be compared with each other. To compare with another run, give both the same --key.
For other dumps and for logs, send a report made with --anonymize.`,
		examples: []example{
			{"both ends, for a vendor", "roce-pcap anonymize a.pcap b.pcap -o out"},
			{"with a key to use again next week", "roce-pcap anonymize a.pcap -o out --key ~/.roce-pcap.key"},
		},
		setup: func(flags *pflag.FlagSet) action {
			job := anonymize.Job{Application: application()}
			flags.StringVarP(&job.Folder, "output", "o", "", "write the copies to `FOLDER`")
			var key string
			addKeyFlag(flags, &key)
			flags.Uint16Var(&job.Port, "port", 0, "also read UDP `PORT` as RoCEv2")
			flags.BoolVar(&job.Force, "force", false, "replace the copies of an earlier run")
			return func(ctx context.Context, names []string) (err error) {
				if job.Files = names; len(names) == 0 || job.Folder == "" {
					return usagef("give the files to copy, and -o FOLDER")
				}
				m, err := mapOf(key)
				if err != nil {
					return err
				}
				return m.Copy(ctx, job, func(from, to, what string) { fmt.Println(human.Safe(from + " -> " + to + ": " + what)) })
			}
		},
	}
}

func addKeyFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "key", "", "anonymise under the secret in `FILE`, which is made if it is not there (default: a new secret, not kept)")
}

func mapOf(keyFile string) (*anonymize.Map, error) {
	if keyFile == "" {
		return anonymize.Random(), nil
	}
	m, made, err := anonymize.Load(keyFile)
	if made {
		warn("made a key in %s; whoever has it can undo the anonymising, so do not send it", keyFile)
	}
	return m, err
}
