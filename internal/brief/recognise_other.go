//go:build !amd64

package brief

import "github.com/roce-pcap/roce-pcap/capture"

func (r *Reader) recognise4Fast(run *capture.Record, frames []Frame) { r.recognise4(run, frames) }
