package htmlview

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/render"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// The graph's measures, in pixels.
const (
	nodeHeight = 28
	rowPitch   = 72
	edgeLength = 230
	runeWidth  = 8
	thickest   = 7
)

// graph draws points that fork. Traffic's forward direction runs from left to right.
type graph struct {
	Width, Height int
	Nodes         []node
	Edges         []edge
}

type node struct {
	Name, Label string
	X, Y, Width int // of the middle of its left side
	layer       int
}

// Middle is where its label is centred.
func (n node) Middle() int { return n.X + n.Width/2 }

// Top is its upper edge.
func (n node) Top() int { return n.Y - nodeHeight/2 }

type edge struct {
	link
	Title, Path, Load string
	Thickness, X, Y   int // X and Y place its label
}

func graphOf(r *report.Report) *graph {
	if len(r.Hops) == 0 || isChain(r.Hops) {
		return nil
	}
	g := &graph{}
	nodes := g.place(compare.Layers(r.Hops))
	var busiest uint64 = 1
	leaving, arriving := map[string]int{}, map[string]int{}
	for _, hop := range r.Hops {
		busiest = max(busiest, hop.Forward.Bytes+hop.Reverse.Bytes)
		leaving[hop.From]++
		arriving[hop.To]++
	}
	for i, hop := range r.Hops {
		load := hop.Forward.Bytes + hop.Reverse.Bytes
		e := edge{link: hopLink(r, i), Load: report.HopLoad(r.Hops, i), Thickness: 1 + int((thickest-1)*load/busiest)}
		e.Title = fmt.Sprintf("%s to %s: %s. %s", hop.From, hop.To, e.Name, strings.Join(e.Notes, ". "))
		// The label goes where the edge has fewest neighbours, and clear of the middle, where edges cross.
		along := 0.5
		if leaving[hop.From] > 1 && arriving[hop.To] > 1 {
			along = 0.27
		} else if leaving[hop.From] != arriving[hop.To] {
			along += 0.1 * float64(cmp.Compare(leaving[hop.From], arriving[hop.To]))
		}
		e.route(nodes[hop.From], nodes[hop.To], along)
		g.Edges, g.Height = append(g.Edges, e), max(g.Height, e.Y+nodeHeight)
	}
	// A fault is drawn last, so that nothing hides it.
	slices.SortStableFunc(g.Edges, func(a, b edge) int { return -strings.Compare(a.State, b.State) })
	return g
}

// place gives each layer a column, centred on the tallest.
func (g *graph) place(layers [][]string) map[string]node {
	const longestLabel = 28
	for _, layer := range layers {
		g.Height = max(g.Height, len(layer)*rowPitch)
	}
	nodes, x := map[string]node{}, 1
	for depth, layer := range layers {
		width := 0
		for _, name := range layer {
			width = max(width, runeWidth*(2+len([]rune(render.Clip(name, longestLabel)))))
		}
		for i, name := range layer {
			n := node{name, render.Clip(name, longestLabel), x, g.Height * (2*i + 1) / (2 * len(layer)), width, depth}
			nodes[name], g.Nodes = n, append(g.Nodes, n)
		}
		g.Width, x = x+width+1, x+width+edgeLength
	}
	return nodes
}

// route joins two nodes. An edge that skips a layer, or runs back, bends beneath the nodes in its way.
func (e *edge) route(from, to node, along float64) {
	x0, y0, x1, y1 := float64(from.X+from.Width), float64(from.Y), float64(to.X), float64(to.Y)
	bend := 0.0
	if to.layer != from.layer+1 {
		bend, along = 1.2*rowPitch, 0.5
	}
	e.Path = fmt.Sprintf("M%.0f %.0fQ%.0f %.0f %.0f %.0f", x0, y0, (x0+x1)/2, (y0+y1)/2+bend, x1, y1)
	e.X, e.Y = int(math.Round(x0+along*(x1-x0))), int(math.Round(y0+along*(y1-y0)+bend/2))
}
