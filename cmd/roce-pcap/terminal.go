package main

import (
	"os"

	"golang.org/x/term"

	"github.com/roce-pcap/roce-pcap/internal/render"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// styleOf gives colour and a width to a terminal, and neither to a file or pipe.
func styleOf(f *os.File) render.Style {
	if !isTerminal(f) {
		return render.Style{}
	}
	width, _, _ := term.GetSize(int(f.Fd()))
	return render.Style{Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width}
}
