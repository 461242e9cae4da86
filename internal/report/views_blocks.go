package report

// Block is one piece of a [Page] before it is laid out, so that the other
// views can show the very rows that the terminal does. Its strings are raw.
type Block struct {
	Heading string
	// Label opens a paragraph, and Verbatim says that Text is a line to be copied.
	Label, Text string
	Verbatim    bool
	// Columns and Rows are as given to [Page.Table].
	Columns []string
	Rows    [][]string
}

// recording keeps the blocks written to a page. A nil one keeps nothing.
type recording struct{ blocks []Block }

// keep reports whether it took the block, which then needs no laying out.
func (r *recording) keep(b Block) bool {
	if r != nil {
		r.blocks = append(r.blocks, b)
	}
	return r != nil
}
