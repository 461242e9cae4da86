package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
)

const (
	// usualSpeed is the slowest link that a GPU fabric is likely to have. With no speed given,
	// a run of pauses that is unbroken only on slower links is a note, not an alarm.
	usualSpeed = 100e9
	// minIgnored frames rule out one long frame or one late timestamp.
	minIgnored = 3
	// Much pause is a duty of heavyDuty over heavyXOFFs frames or, with no link speed, manyXOFFs frames.
	heavyDuty             = 0.05
	heavyXOFFs, manyXOFFs = 10, 100
)

// pauserName names a pause's sender, with its IP address if exactly one host sends from that MAC.
func (j *judge) pauserName(p *analyze.Pause) string {
	if p.Port != "" { // the address is several ports'
		return p.Sender()
	}
	host := ""
	for i := range j.Flows {
		f := &j.Flows[i]
		address := ""
		switch p.Source {
		case f.SrcMAC:
			address = f.Src.String()
		case f.DstMAC:
			address = f.Dst.String()
		default:
			continue
		}
		if host != "" && host != address {
			return p.Source
		}
		host = address
	}
	if host == "" {
		return p.Source
	}
	return fmt.Sprintf("%s (toward %s)", p.Source, host)
}

func laneName(p *analyze.Pause) string {
	if !p.Priority.Known {
		return "the whole link"
	}
	return fmt.Sprintf("priority %d", p.Priority.Value)
}

func pauseFilter(p *analyze.Pause) string {
	if !p.Priority.Known {
		return "macc.opcode==0x0001 && eth.src==" + p.Source
	}
	return fmt.Sprintf("macc.cbfc.enbv.c%d==1 && eth.src==%s", p.Priority.Value, p.Source)
}
