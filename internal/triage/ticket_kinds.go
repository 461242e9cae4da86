package triage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/formats"
	"github.com/roce-pcap/roce-pcap/internal/intake"
	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// add tells one file's kind by its content. It fails only where the whole job must.
func (s *Sorted) add(ctx context.Context, e *intake.Entry) error {
	in := rules.Input{Name: e.Name, Kind: rules.UnreadInput}
	err := e.Err
	if err == nil {
		// Only the start of the head is decoded here, so its end may be cut.
		text, _ := io.ReadAll(formats.Decode(bytes.NewReader(e.Head)))
		switch what := binaryKind(e.Head, text); {
		case capture.Is(e.Head):
			err = s.addCapture(ctx, e, &in)
		case what != "":
			err = errors.New(what)
		case isReport(text):
			err = s.addReport(e, &in)
		case s.addToTree(e):
			return nil
		default:
			err = s.addText(e, &in, !bytes.Equal(text, e.Head))
		}
	}
	if errors.Is(err, intake.ErrSpool) {
		return fmt.Errorf("%s: %w", e.Name, err)
	}
	s.list(in, err)
	return nil
}

// list adds a file's row, with what kept all or some of it from being read.
func (s *Sorted) list(in rules.Input, err error) {
	if err != nil {
		in.Problem = strings.TrimPrefix(intake.Explain(err).Error(), in.Name+": ")
	}
	s.inputs = append(s.inputs, in)
}

// binaryKind says what a file that is not text is, and what to do with it. It returns "" for text.
func binaryKind(head, text []byte) string {
	const unpack, convert = "; unpack it first", "; convert it with editcap -F pcapng"
	for _, known := range []struct{ magic, what string }{
		{"7z\xbc\xaf", "a 7-Zip archive" + unpack},
		{"Rar!", "a RAR archive" + unpack},
		{"\x04\x22\x4d\x18", "LZ4 data" + unpack},
		{"snoop\x00", "a snoop capture" + convert},
		{"GMBU", "a Network Monitor capture" + convert},
		{"\r\n\r\r\r\n", "pcapng that a text-mode transfer has ruined; copy it again in binary mode"},
		{"version https://git-lfs", "a Git LFS pointer; fetch the file with git lfs pull"},
		{"\x89PNG", "a picture; paste its text"},
		{"\xff\xd8\xff", "a picture; paste its text"},
		{"%PDF-", "a PDF document; paste its text"},
		{"\xff\xfe\x00\x00", "UTF-32 text; save it as UTF-8"},
	} {
		if bytes.HasPrefix(head, []byte(known.magic)) {
			return known.what
		}
	}
	// A log may have a few stray bytes in it. Anything packed has a control character in every ten or so.
	controls := 0
	for _, c := range text {
		if c < '\a' || c > '\r' && c < 0x1b {
			controls++
		}
	}
	if controls > len(text)/32 {
		return "not a capture, an archive or text in UTF-8 or in UTF-16 with a byte order mark"
	}
	return ""
}

func (s *Sorted) addCapture(ctx context.Context, e *intake.Entry, in *rules.Input) (err error) {
	if e.Path == "" {
		if s.copies[e.Name], err = s.spool.Save(e.Content); errors.Is(err, intake.ErrSpool) {
			return err
		}
	}
	// One capture that cannot be used must not stop the rest.
	source, openErr := capture.Open(ctx, []string{e.Name}, capture.Options{Paths: s.copies})
	if openErr != nil {
		return openErr
	}
	defer source.Close()
	_, _ = source.Next() // the interfaces come before the first frame, and damage is the analysis's to report
	inputs := source.Inputs()
	if inputs[0].Format == "pcapng" {
		// An interface that can be decoded may come later.
		for decode.CheckLinks(source.Inputs()) != nil {
			if _, end := source.Next(); end != nil {
				break
			}
		}
	}
	if err := decode.CheckLinks(source.Inputs()); err != nil {
		return err
	}
	in.Kind, in.Format, s.captures = rules.CaptureInput, inputs[0].Format, append(s.captures, e.Name)
	return err
}

// isReport reports whether a text starts as one of our JSON reports does, with its keys in any order.
func isReport(head []byte) bool {
	has := func(key string) bool { return bytes.Contains(head, []byte(`"`+key+`"`)) }
	return bytes.HasPrefix(bytes.TrimSpace(head), []byte("{")) && (has("schema") && has("command") || has("capture") && has("duration_ns"))
}

func (s *Sorted) addReport(e *intake.Entry, in *rules.Input) error {
	data, err := io.ReadAll(io.LimitReader(formats.Decode(e.Content), fleet.MaxReportBytes+1))
	if len(data) > fleet.MaxReportBytes {
		return fmt.Errorf("over %d MiB, which is too large for a report", fleet.MaxReportBytes>>20)
	}
	if err == nil {
		err = fleet.Check(data)
	}
	if err == nil && e.Path == "" {
		s.copies[e.Name], err = s.spool.Save(bytes.NewReader(data))
	}
	if err == nil {
		in.Kind, in.Format, s.reports = rules.ReportInput, "roce-pcap report", append(s.reports, e.Name)
	}
	return err
}
