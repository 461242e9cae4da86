//go:build !(linux && (amd64 || arm64))

package verbs

import "errors"

// Serve fails: the layouts of libibverbs are checked on two platforms only.
func Serve() error { return errors.New("the RDMA sniffer needs Linux on amd64 or arm64") }
