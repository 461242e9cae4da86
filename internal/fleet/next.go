package fleet

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// chooseNext picks the pair most worth a closer look: a suspect's, else one
// that loses CNPs, else the worst. It takes one with two captures where it can.
func (m *merger) chooseNext() {
	leads := []struct {
		fits func(*pair) bool
		why  string
	}{
		{m.isSuspects, "Find where between %s and %s the packets go missing"},
		{func(p *pair) bool { return p.Faults() > 0 }, "Find where between %s and %s the packets go missing"},
		{(*pair).losesCNPs, "Follow the CNPs between %s and %s"},
		{func(p *pair) bool { return p.Resends+p.Marks+p.XOFF.Value > 0 }, "Look at the path from %s to %s, which ranks worst"},
		{func(*pair) bool { return true }, "No pair stands out by loss or congestion. Check the path of the busiest, from %s to %s"},
	}
	for _, lead := range leads {
		for _, p := range m.pairs {
			if !lead.fits(p) {
				continue
			}
			if near, far := p.bestViews(); far != nil {
				m.Next = compareCommand(near.point, far.point)
				m.Next.Why = fmt.Sprintf(lead.why, p.From, p.To)
				return
			} else if m.Next == nil && near != nil {
				m.Next = analyzeCommand(near)
				m.Next.Why = fmt.Sprintf("Only one capture holds the traffic from %s to %s, so there is none to compare it with. Read it in full", p.From, p.To)
			}
		}
		if m.Next != nil {
			return
		}
	}
}

func (m *merger) isSuspects(p *pair) bool {
	return p.Faults() > 0 && len(m.suspects) > 0 && (p.from == m.suspects[0] || p.to == m.suspects[0])
}

// bestViews returns the two views of the pair's worst flow that lie furthest apart, in path order.
func (p *pair) bestViews() (near, far *view) {
	worst := slices.MinFunc(p.flows, func(a, b flow) int { return worseFirst(ByLoss, a.Counts, b.Counts, 0, 0) })
	views := slices.DeleteFunc(slices.Clone(worst.views), func(v view) bool { return len(v.point.Captures) == 0 })
	if len(views) == 0 {
		return nil, nil
	}
	// Between the ends, the point with more of the loss still ahead of it is the earlier.
	slices.SortStableFunc(views, func(a, b view) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(b.lossesAfter, a.lossesAfter), cmp.Compare(a.Marks, b.Marks))
	})
	near = &views[0]
	for i := range views {
		// Of several runs, take the one from the same time. Clocks may disagree, so any other will do.
		if v := &views[i]; v.point.Name() != near.point.Name() && (far == nil || v.point.overlaps(near.point)) {
			far = v
		}
	}
	return near, far
}

func compareCommand(near, far *point) *Next {
	next := &Next{Command: "roce-pcap compare"}
	// One path that both give is a file on each host's own disk, whatever lies at that path here.
	clash := slices.Equal(near.Captures, far.Captures)
	for _, p := range []*point{near, far} {
		name := p.Host
		if near.host == far.host {
			name = p.Name()
		}
		for _, file := range next.fetch(p, clash) {
			next.Command += " " + human.ShellWord(FileName(name)+"="+file)
		}
	}
	return next
}

func analyzeCommand(v *view) *Next {
	next := &Next{Command: "roce-pcap analyze"}
	peer := v.dst
	if v.end == atReceiver {
		peer = v.src
	}
	next.Command += " --host " + human.ShellWord(peer.ip.String())
	for _, file := range next.fetch(v.point, false) {
		if strings.HasPrefix(file, "-") {
			file = "./" + file
		}
		next.Command += " " + human.ShellWord(file)
	}
	return next
}

// fetch returns local paths for p's captures, and adds the commands that bring those that are not here.
func (n *Next) fetch(p *point, always bool) []string {
	files := slices.Clone(p.Captures)
	for i, file := range files {
		if _, err := os.Stat(file); !p.named || err == nil && !always {
			continue
		}
		files[i] = FileName(path.Base(file))
		if host := FileName(p.Host); !strings.Contains(files[i], host) {
			files[i] = host + "-" + files[i]
		}
		n.Fetch = append(n.Fetch, "scp "+human.ShellWord(FileName(p.Host)+":"+file)+" "+files[i])
	}
	return files
}

var unsafeInName = regexp.MustCompile(`[^\w.-]`)

// FileName turns a host's or a device's name into one that is safe as a file name and as a word in a shell.
func FileName(name string) string {
	name = unsafeInName.ReplaceAllString(name, "_")
	if name == "" || name[0] == '.' || name[0] == '-' {
		return "_" + name
	}
	return name
}
