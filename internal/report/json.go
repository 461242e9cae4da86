package report

import (
	"encoding/json"
	"io"
)

// JSON writes the report in its published form.
func JSON(w io.Writer, r *Report) error {
	encoder := json.NewEncoder(indenter{w})
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// indenter lays out the one whole value that an Encoder writes, as [json.Indent]
// would. It trusts the value to be valid, which makes it several times as fast:
// for a thousand connections, json.Indent took as long as 400,000 frames.
type indenter struct{ to io.Writer }

func (in indenter) Write(compact []byte) (int, error) {
	const step, chunk = "  ", 64 << 10
	var out []byte
	margin := []byte("\n")
	for i := 0; i < len(compact); i++ {
		if len(out) >= chunk {
			if _, err := in.to.Write(out); err != nil {
				return i, err
			}
			out = out[:0]
		}
		switch c := compact[i]; c {
		case '"':
			end := stringEnd(compact, i)
			out, i = append(out, compact[i:end]...), end-1
		case '{', '[':
			if next := compact[i+1]; next == '}' || next == ']' {
				out, i = append(out, c, next), i+1
				break
			}
			margin = append(margin, step...)
			fallthrough
		case ',':
			out = append(append(out, c), margin...)
		case '}', ']':
			margin = margin[:len(margin)-len(step)]
			out = append(append(out, margin...), c)
		case ':':
			out = append(out, ": "...)
		default:
			out = append(out, c)
		}
	}
	_, err := in.to.Write(out)
	return len(compact), err
}

// stringEnd returns the index just past the string that opens at start.
func stringEnd(text []byte, start int) int {
	i := start + 1
	for ; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}
