// Package lab runs two Linux guests with Soft-RoCE (rdma_rxe), joined by a switch that tests control.
//
// It gives a real RDMA stack, real kernel counters and a known ledger of faults on a machine with no
// RDMA hardware. The guests run under QEMU's software emulation and reach only each other. Its code is
// behind the build tag "lab", and needs x86-64 Debian with these packages:
//
//	qemu-system-x86 busybox-static cpio kmod iproute2 ethtool tcpdump
//	perftest rdmacm-utils ibverbs-utils ibverbs-providers
//
// The first run downloads Debian's kernel package with apt-get and builds the guest image in the
// user's cache folder, or in $SOFTROCE_CACHE.
//
// In the guests, perftest's "-x 1" is the IPv4 GID and "--ipv6 -x 2" the IPv6 one. Emulation is slow,
// so pass "-u 18" or more, or the ACK timer fires by itself. rxe has no CNPs and no PFC.
package lab
