package report

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// drawLayers draws the points from left to right, parallel ones below each other. It
// returns nothing unless every point has a hop to each point of the next layer, and to no other.
func drawLayers(hops []compare.Hop) []string {
	layers, edges, height := compare.Layers(hops), 0, 0
	for i, layer := range layers {
		if height = max(height, len(layer)); i == 0 {
			continue
		}
		edges += len(layers[i-1]) * len(layer)
		for _, hop := range hops {
			if slices.Contains(layers[i-1], hop.From) != slices.Contains(layer, hop.To) {
				return nil
			}
		}
	}
	if edges != len(hops) {
		return nil
	}
	lines := make([]string, height)
	for i, layer := range layers {
		width := 0
		for _, name := range layer {
			width = max(width, utf8.RuneCountInString(human.Safe(name)))
		}
		for row := range lines {
			name, out, joint, in := "", "   ", " ", "    "
			if row < len(layer) {
				name, out, joint = human.Safe(layer[row]), " --", "+"
			}
			if lines[row] += fmt.Sprintf("%-*s", width, name); i+1 == len(layers) {
				lines[row] = strings.TrimRight(lines[row], " ")
				continue
			}
			if row < len(layers[i+1]) {
				joint, in = "+", "--> "
			}
			if len(layer)+len(layers[i+1]) == 2 && row == 0 {
				joint = "-"
			}
			lines[row] += out + joint + in
		}
	}
	return lines
}

// HopLoad writes the rate of one of the hops, both directions together, and where its first point's traffic forks, its share of that.
func HopLoad(hops []compare.Hop, i int) string {
	hop := &hops[i]
	var rate float64
	for _, d := range hop.Directions() {
		if d.Window.Value > 0 {
			rate += 8e9 * float64(d.Bytes) / float64(d.Window.Value)
		}
	}
	var all uint64
	for k := range hops {
		if hops[k].From == hop.From {
			all += hops[k].Forward.Bytes
		}
	}
	if all > hop.Forward.Bytes {
		return fmt.Sprintf("%s (%s)", human.Rate(rate), human.Percent(hop.Forward.Bytes, all))
	}
	return human.Rate(rate)
}
