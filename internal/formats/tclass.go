package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// trafficClass is the ways to give RoCE its ToS byte: OFED's traffic_class file, cma_roce_tos, and programs' variables.
var trafficClass = oneLiner("traffic class", (*parser).classSetting)

var (
	globalClass  = regexp.MustCompile(`Global +tclass=(\d+)$`)
	classPath    = regexp.MustCompile(`infiniband/([\w.-]+)/tc/(\d{1,3})/`)
	cmPath       = regexp.MustCompile(`rdma_cm/([\w.-]+)/ports/(\d{1,3})/default_roce_tos(?: *: *(\d+)$)?`)
	cmPort       = regexp.MustCompile(` -p ?(\d{1,3})\b`)
	classProgram = regexp.MustCompile(`^(?:export +|declare -x +)?((?:NCCL_IB|UCX_IB)_(?:TC|TRAFFIC_CLASS|GID_INDEX))=["']?(\d+)["']?$`)
)

// classSetting reads a line that is one of these settings.
func (p *parser) classSetting(text string) (s settings.Setting, ok bool) {
	var value string
	switch {
	case strings.Contains(text, "tclass="):
		if m := globalClass.FindStringSubmatch(text); m != nil {
			s.Name, s.Device, value = settings.TrafficClass, p.device, m[1]
		}
		if path := classPath.FindStringSubmatch(text + " " + p.typed); path != nil {
			s.Device, s.Port = path[1], atoi(path[2])
		}
	case strings.Contains(text, "_IB_"):
		if m := classProgram.FindStringSubmatch(text); m != nil {
			s.Name, s.Text, value = settings.ProgramToS, m[1], m[2]
		}
		if strings.HasSuffix(s.Text, "GID_INDEX") {
			s.Name = settings.GIDIndex
		}
	case strings.Contains(text, "default_roce_tos"), len(text) < 4 && strings.Contains(p.typed, "default_roce_tos"):
		m := cmPath.FindStringSubmatch(text)
		if m == nil {
			m = cmPath.FindStringSubmatch(strings.TrimSpace(p.typed) + ":" + text)
		}
		if m != nil {
			s.Name, s.Device, s.Port, value = settings.CMToS, m[1], atoi(m[2]), m[3]
		}
	case len(text) < 4 && strings.Contains(p.typed, "cma_roce_tos"): // it prints a bare number
		s.Name, s.Device, value = settings.CMToS, p.outputs().device, text
		if m := cmPort.FindStringSubmatch(p.typed); m != nil {
			s.Port = atoi(m[1])
		}
	}
	if value == "" {
		return s, false
	}
	n, ok := numberBelow(256, value)
	s.Values = []int{n}
	return s, ok
}
