// Package slurm tests collect and fleet on a real, private Slurm cluster. It needs
// root, iproute2, and Debian's slurmctld, slurmd, slurm-client and munge:
//
//	go test -tags slurm ./e2e/slurm
package slurm
