package formats

import "github.com/roce-pcap/roce-pcap/internal/settings"

// ticketFormats are the formats of settings.
var ticketFormats = []*Format{}

// Ticket is what a file holds beside counters.
type Ticket struct {
	Settings []settings.Setting
}
