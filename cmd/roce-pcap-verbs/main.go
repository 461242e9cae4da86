// Command roce-pcap-verbs reads an RDMA device through libibverbs for roce-pcap,
// which starts it. It belongs in the same folder, and has no command line.
package main

import (
	"fmt"
	"os"

	"github.com/roce-pcap/roce-pcap/internal/sniffer"
	"github.com/roce-pcap/roce-pcap/internal/sniffer/verbs"
)

func main() {
	if len(os.Args) != 2 || os.Args[1] != sniffer.Argument {
		fmt.Fprintln(os.Stderr, sniffer.Program+" is the RDMA sniffer that roce-pcap runs. Try 'roce-pcap devices'.")
		os.Exit(2)
	}
	if err := verbs.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, sniffer.Program+":", err)
		os.Exit(2)
	}
}
