//go:build !(cgo && libpcap)

package live

import (
	"errors"
	"fmt"

	"golang.org/x/net/bpf"
)

const haveLibpcap = false

func listSniffers() []string { return nil }

func openLibpcap(string, int) (packetReader, error) {
	return nil, errors.New("this build has no libpcap")
}

func compileExpression(expression, _ string) ([]bpf.Instruction, error) {
	return nil, fmt.Errorf("the filter %q needs the libpcap build; leave it out, or select with --host and --qp (a command to run goes after --)", expression)
}
