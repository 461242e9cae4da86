package formats

import "github.com/roce-pcap/roce-pcap/internal/counters"

// snapshot is what "counters snapshot" writes. It is decoded whole, and so is not offered objects.
var snapshot = &Format{Name: "snapshot", Kind: Counters}

func (p *parser) snapshot(raw []byte) error {
	stored, err := counters.ParseSnapshot(raw)
	if err != nil {
		return err
	}
	p.file.note(snapshot)
	d := stored.Dump()
	out := p.all.host(d.Host)
	out.Recorded = true
	out.Ports, out.Bonds = append(out.Ports, d.Ports...), append(out.Bonds, d.Bonds...)
	for _, setting := range d.Settings {
		setting.File = p.file.Name
		out.Settings = append(out.Settings, setting)
	}
	for _, r := range d.Readings {
		out.keep(r)
	}
	return nil
}
