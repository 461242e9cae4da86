// Package settings holds how hosts and switches are set up for RoCE, and follows
// a DSCP through those settings to its priority. What no input states is unknown, never off.
package settings

// Name says which setting a [Setting] is, and so what its Key, Values and Text hold.
// Snapshots store these names: add to them, and change none.
type Name string

// The settings of marking and flow control.
const (
	// TrafficClass is the ToS byte, in Values, that the driver forces on connected QPs.
	TrafficClass Name = "traffic-class"
	// CMToS is the ToS byte, in Values, of connections made by the RDMA CM.
	CMToS Name = "cm-tos"
	// ProgramToS is the ToS byte, in Values, that a program asks for through the variable in Text.
	ProgramToS Name = "program-tos"
	// Trust is what the port classifies by, in Text: "dscp", "pcp", "pcp,dscp" or "port".
	Trust Name = "trust"
	// DSCPMap gives the DSCPs in Values the priority in Key.
	DSCPMap Name = "dscp-priority"
	// RoCEPriority is the priority, in Values, of all traffic to UDP port 4791.
	RoCEPriority Name = "roce-priority"
	// PFC lists the priorities that have it in Values. An empty list means that it is off.
	PFC Name = "pfc"
	// GlobalPause is 802.3x pause: Values holds 1 if it is on in either direction, else 0.
	GlobalPause Name = "global-pause"
	// Mode is a switch's RoCE mode, in Text, such as "lossless" or "lossy".
	Mode Name = "roce-mode"
)

// The settings of congestion control.
const (
	// Notify says whether the card answers marks on the priority in Key with CNPs: Values holds 1 or 0.
	Notify Name = "ecn-notify"
	// React says whether the card slows the priority in Key when CNPs come: Values holds 1 or 0.
	React Name = "ecn-react"
	// Firmware lists, in Values, the priorities on which the firmware controls congestion. Text is [Current] or [NextBoot].
	Firmware Name = "ecn-firmware"
	// CNPDSCP is the DSCP of the CNPs that the card sends, in Values.
	CNPDSCP Name = "cnp-dscp"
	// ClassMap gives the priority in Key the traffic class in Values.
	ClassMap Name = "priority-class"
	// Marking lists, in Values, the traffic classes on which a switch marks.
	Marking Name = "ecn-classes"
)

// When a [Firmware] setting holds.
const (
	Current  = "current"
	NextBoot = "next boot"
)

// Downgraded marks a PCIe link that runs below what its card can do.
const Downgraded = "downgraded"

// The settings of a port and its card.
const (
	// Netdev is the network interface of an RDMA port, in Text.
	Netdev Name = "netdev"
	// State is "up" or "down", in Text.
	State Name = "state"
	// LinkLayer is "Ethernet" or "InfiniBand", in Text.
	LinkLayer Name = "link-layer"
	// MTU is the RDMA port's active MTU in bytes, in Values.
	MTU Name = "active-mtu"
	// GID is the address, in Text, at the index in Key. Values holds its RoCE version.
	GID Name = "gid"
	// GIDIndex is the index, in Values, that a program asks for through the variable in Text.
	GIDIndex Name = "gid-index"
	// PCIeWidth holds in Values the lanes that the link trained at, then those that the card has, if known.
	// Text is [Downgraded] if the input says so.
	PCIeWidth Name = "pcie-width"
	// PCIeSpeed holds the same of the link's speed, in megatransfers a second.
	PCIeSpeed Name = "pcie-speed"
)

// Setting is one fact about one port, or about all ports of a host or switch.
type Setting struct {
	// Host is the host or switch; empty if the input does not say.
	Host string `json:"host,omitempty"`
	// Device is an RDMA device, a netdev, a PCI address or a switch port; empty if the input does not say.
	Device string `json:"device,omitempty"`
	// Port is the port of an RDMA device, from 1.
	Port int `json:"port,omitempty"`
	// Switch says that a switch printed it.
	Switch bool `json:"switch,omitempty"`
	// Name says which setting it is, and what Key, Values and Text hold.
	Name Name `json:"name"`
	// Key is the priority or index that it is for.
	Key int `json:"key,omitempty"`
	// Values are its numbers.
	Values []int `json:"values,omitempty"`
	// Text is its word.
	Text string `json:"text,omitempty"`
	// File is the input that states it.
	File string `json:"file,omitempty"`
	// Line is the line there, from 1; 0 if the kernel was asked.
	Line int `json:"line,omitempty"`
	// Quote is that line, or the place where the kernel keeps the setting.
	Quote string `json:"quote,omitempty"`
}

// Value returns the first of the values, or -1 if there is none.
func (s *Setting) Value() int {
	if len(s.Values) == 0 {
		return -1
	}
	return s.Values[0]
}
