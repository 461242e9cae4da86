package formats

import (
	"strconv"
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// mlxlink is "mlxlink -c": a link's state, and its errors before and after FEC.
var mlxlink = &Format{
	Name: "mlxlink", Kind: Counters,
	Detect: func(_ *parser, text string) bool {
		return text == "Operational Info" || text == "Physical Counters and BER Info"
	},
	Parse: (*parser).mlxlinkFields,
}

func (p *parser) mlxlinkFields() reader {
	var age time.Duration
	p.block++
	add := func(key counters.Key, as, cell string, gauge bool) {
		if !p.titled { // else they are those of an earlier list
			key.Device, key.Port = p.device, p.port
		}
		p.out.certain = true
		p.out.add(p.reading(counters.Reading{Key: key, As: as, Home: counters.NetdevHome, Age: age, Gauge: gauge}, cell), p.block)
	}
	bit := map[bool]string{false: "0", true: "1"}
	return func(text string) bool {
		name, value, ok := strings.Cut(text, " : ")
		name, value = squeezed(name), strings.TrimSpace(value)
		switch {
		case name == "State" && ok:
			add(counters.Key{Name: name}, "link is down", bit[value != "Active"], true)
		case name == "Recommendation" && ok:
			add(counters.Key{Name: name}, "bad signal integrity", bit[strings.Contains(strings.ToLower(value), "bad signal")], true)
		case strings.HasPrefix(name, "Time Since Last Clear"):
			minutes, _ := strconv.ParseFloat(value, 64)
			age = time.Duration(min(max(minutes, 0), 1e8) * float64(time.Minute))
		case strings.HasSuffix(name, "Per Lane") && strings.Contains(name, "Errors"):
			for lane, cell := range strings.Split(value, ",") {
				add(counters.Key{Queue: "lane " + strconv.Itoa(lane), Name: name}, "", strings.TrimSpace(cell), false)
			}
		case ok && (strings.HasSuffix(name, " Errors") || strings.HasSuffix(name, " Counter")) && value != "N/A":
			add(counters.Key{Name: name}, "", value, false)
		}
		return ok || strings.HasSuffix(text, " Info")
	}
}
