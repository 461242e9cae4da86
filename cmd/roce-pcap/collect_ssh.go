package main

import (
	"context"

	"github.com/roce-pcap/roce-pcap/internal/collect"
)

// overSSH captures on the hosts, and reports on what came back.
func (c *collectFlags) overSSH(ctx context.Context, folder string) error {
	hosts, err := collect.ParseHosts(c.hosts)
	if err != nil {
		return usagef("--ssh: %v", err)
	}
	if err := c.output.check(nil); err != nil {
		return err
	}
	run := collect.SSH{Hosts: hosts, Options: c.job.SrunOptions, Program: c.job.Program, Sudo: c.sudo, Timeout: c.job.Timeout, Tell: warn}
	haul, err := run.Capture(ctx, c.work.Plan, folder)
	if err != nil {
		return err
	}
	job := c.analysis.job("compare")
	haul.Fill(&job)
	return c.output.report(ctx, job)
}
