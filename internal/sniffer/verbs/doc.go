// Package verbs is the body of roce-pcap-verbs: an RDMA sniffer on libibverbs,
// which it loads at run time, so that building it needs no compiler or headers.
// It has not been run on RDMA hardware.
//
// Only roce-pcap-verbs may import it, since it makes a binary depend on glibc.
package verbs
