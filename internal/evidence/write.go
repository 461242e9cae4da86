package evidence

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/report"
)

// excerptAttachment marks a file whose gaps are frames left out. Its value is the version of that mark.
const excerptAttachment, excerptVersion = "excerpt", "1"

// Paths names a file for each point: in one file, a packet seen at two
// points would look resent. The first has the name given, and the others add their own to it.
func (x *Excerpt) Paths(first string) []string {
	paths, ending := []string{first}, filepath.Ext(first)
	for i, point := range x.points[1:] {
		stem := strings.TrimSuffix(first, ending) + "-" + fileNamePart(point.Name)
		for slices.ContainsFunc(paths, func(taken string) bool { return strings.EqualFold(taken, stem+ending) }) {
			stem += "-" + strconv.Itoa(i+2)
		}
		paths = append(paths, stem+ending)
	}
	return paths
}

// fileNamePart keeps what is harmless in a file name on any system.
func fileNamePart(name string) string {
	const longest = 40
	part := regexp.MustCompile(`[^a-zA-Z0-9-]`).ReplaceAllString(name, "_")
	return part[:min(len(part), longest)]
}

// Write writes one point's frames as pcapng.
func (x *Excerpt) Write(w io.Writer, point int) error {
	out, err := capture.NewWriter(w, capture.Section{Application: "roce-pcap " + x.report.Version, Comment: x.preface(point)})
	if err != nil {
		return err
	}
	if err := out.Attach(excerptAttachment, []byte(excerptVersion)); err != nil {
		return err
	}
	interfaces, records := x.renumber(point, x.frames[point])
	for _, i := range interfaces {
		if err := out.AddInterface(i); err != nil {
			return err
		}
	}
	for i, f := range x.frames[point] {
		if err := out.WritePacket(&records[i], x.comment(point, f)); err != nil {
			return err
		}
	}
	return nil
}

// renumber gives frames from several inputs the interfaces and numbers of one file.
func (e *exhibits) renumber(point int, frames []*frame) ([]capture.Interface, []capture.Record) {
	read := e.points[point].Capture
	var interfaces []capture.Interface
	indices := map[[2]int]uint16{}
	records := make([]capture.Record, len(frames))
	for i, f := range frames {
		origin := [2]int{f.ID.Input(), int(f.Interface)}
		if _, known := indices[origin]; !known {
			described := capture.Interface{LinkType: f.LinkType}
			if list := read.Inputs[origin[0]].Interfaces; origin[1] < len(list) {
				described = list[origin[1]]
			}
			// The speed may have come from --link-speed, which the file's reader would not know.
			described.SnapLength, described.Speed = 0, read.LinkSpeed.Value
			indices[origin], interfaces = uint16(len(interfaces)), append(interfaces, described)
		}
		records[i] = f.Record
		records[i].ID, records[i].Interface = capture.NewFrameID(0, uint64(i+1)), indices[origin]
	}
	if len(interfaces) == 0 {
		interfaces = append(interfaces, capture.Interface{LinkType: capture.LinkEthernet})
	}
	return interfaces, records
}

// preface is the comment on the whole file.
func (x *Excerpt) preface(point int) string {
	p := x.points[point]
	var names, folders []string
	for _, point := range x.points {
		for _, input := range point.Capture.Inputs {
			folders = append(folders, input.Name, filepath.Base(input.Name))
		}
	}
	for _, input := range p.Capture.Inputs {
		names = append(names, filepath.Base(input.Name))
	}
	lines := []string{
		"An excerpt of " + human.List(names, 8) + ": the frames around each finding, without payloads, and with other R_Keys and virtual addresses. " +
			"A jump in PSNs between two stretches is frames left out, not loss. The filter frame.comment shows the key frames.",
		"Wireshark may call a frame without its payload malformed (Invalid Packet Length). That is no fault on the wire.",
	}
	if p.Name != "" {
		lines = append(lines, "Capture point: "+p.Name)
	}
	if p.Capture.Port != 0 {
		lines = append(lines, fmt.Sprintf("Read it with --port %d.", p.Capture.Port))
	}
	for _, s := range x.shown {
		f := x.report.Findings[s.finding]
		lines = append(lines, fmt.Sprintf("%s %s: %s", f.Severity, f.ID, f.Summary))
	}
	withoutFolders := strings.NewReplacer(folders...) // a path tells of users and projects
	for i, line := range lines {
		lines[i] = human.Safe(withoutFolders.Replace(line))
	}
	return strings.Join(lines, "\n")
}

// comment says what a key frame shows, and where it came from.
func (x *Excerpt) comment(point int, f *frame) string {
	var notes []string
	for _, s := range x.shown {
		if i := indexOf(s.keys, report.Spot{Point: point, ID: f.ID}); i >= 0 {
			notes = append(notes, x.report.Findings[s.finding].ID+": "+s.keys[i].Note)
		}
	}
	if f.packet.Has(decode.ICRCWrong) {
		notes = append(notes, "its ICRC was wrong as captured, and zeros stand for what followed its headers")
	} else if f.blanked {
		notes = append(notes, "its ICRC was right as captured, and was made anew for the zeros that stand for its payload")
	}
	if len(notes) == 0 {
		return ""
	}
	file := x.points[point].Capture.Inputs[f.ID.Input()].Name
	return human.Safe(fmt.Sprintf("%s (frame %d of %s)", strings.Join(notes, "; "), f.ID.Number(), filepath.Base(file)))
}
