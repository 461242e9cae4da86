package logs

import (
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// kernel is what the mlx5 driver, the PCI core and NVMe over RDMA write to the kernel's log.
var kernel = format{
	name: "kernel",
	marks: []string{
		"WC error", "dump error cqe", "got completion with error:", "failed with status", "connection establishment failed",
		"event[error]", "insufficient power on the PCIe", "bandwidth, limited by", "health compromised", ": Link up", ": Link down",
		"PCIe Bus Error", "Link is Down", "CREATE_QP(0x", "High temperature",
	},
	sign: "mlx5_core 0",
	open: func(f *file) parser { return &kernelParser{file: f, up: map[string]bool{}} },
}

type kernelParser struct {
	*file
	up map[string]bool // by host and device
}

var (
	kernelDevice = regexp.MustCompile(`\b(?:infiniband|nvme|(?:mlx[45]_core|bnxt_en|ice|ionic) [0-9a-f:]+\.\d) ([\w.-]+):|\b(mlx5_\d+|[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)\b`)
	otherDriver  = regexp.MustCompile(`\b[a-z][\w-]+ [0-9a-f]{4}:[0-9a-f:.]+: [\d.]+ Gb/s`)
	// cqeEnd matches the last 16 bytes of a dumped completion, as bytes or as words.
	cqeEnd = regexp.MustCompile(`(?i)(?:(?: [0-9a-f]{2}){16}|(?: [0-9a-f]{8}){4}) *$`)
)

func (p *kernelParser) parse(l *line) bool {
	e := Event{Format: "kernel", Host: p.host(l)}
	if m := kernelDevice.FindStringSubmatch(l.text); m != nil {
		e.Device = m[1] + m[2]
	}
	// The PCI core says the same of every slot, and other drivers of their links.
	isCard := containsAny(l.text, "mlx5_", "mlx4_", "bnxt_", " ice ", "ionic ")
	switch text := l.joined(); {
	case strings.Contains(l.text, "WC error:") && decimal(after(text, "WC error:")).Known:
		e.Kind, e.Status = Completion, statusOfNumber(after(text, "WC error:"))
	case containsAny(l.text, "dump error cqe", "got completion with error:"):
		if e.Kind = Completion; strings.Contains(l.text, "got completion") { // the library's, as "mlx5: HOST: got..."
			e.Host = leading(after(l.text, "mlx5:"), isName)
		}
		e.Status, e.QP = dumpedCompletion(l.more)
	case strings.Contains(l.text, "for CQE") && strings.Contains(l.text, "failed with status"):
		e.Kind, e.Status = Completion, statusOfNumber(after(after(text, "failed with status"), "("))
	case strings.Contains(l.text, "rdma connection establishment failed"):
		e.Kind, e.Reason = Connect, "nvme: "+after(l.text, "rdma ")
	case strings.Contains(l.text, "module event[error]"):
		e.Kind, e.Reason = Module, after(l.text, "event[error]:")
	case strings.Contains(l.text, "insufficient power on the PCIe"):
		e.Kind, e.Reason = Slot, "insufficient power "+strings.TrimSuffix(after(l.text, "insufficient power"), ".")
	case strings.Contains(l.text, "bandwidth, limited by") && (isCard || !otherDriver.MatchString(l.text)):
		e.Kind, e.Reason = Slot, "bandwidth limited by "+after(l.text, "limited by")
	case strings.Contains(l.text, "health compromised"):
		e.Kind, e.Reason = Health, "health compromised"
	case strings.Contains(l.text, ": Link up") && isCard:
		if len(p.up) < maxHosts {
			p.up[e.Host+" "+e.Device] = true
		}
		return true
	case strings.Contains(l.text, ": Link down") && isCard:
		if !p.up[e.Host+" "+e.Device] { // every port starts down
			return true
		}
		e.Kind, e.Reason = LinkDown, "Link down"
	case strings.Contains(l.text, "PCIe Bus Error") && isCard && containsAny(l.text, "Uncorrected", "Uncorrectable"):
		e.Kind, e.Reason = Bus, until(after(l.text, "severity="), ",")
	case isCard && containsAny(l.text, "Link is Down", "CREATE_QP(0x", "High temperature"):
		e.Kind = Unknown
	default:
		return false
	}
	p.add(l, &e)
	return true
}

// dumpedCompletion reads the syndrome and the QP from the fourth line of a dumped mlx5_err_cqe.
func dumpedCompletion(lines [][]byte) (Status, stats.Maybe[uint32]) {
	if len(lines) < 4 {
		return 0, stats.Maybe[uint32]{}
	}
	tail, err := hex.DecodeString(strings.ReplaceAll(cqeEnd.FindString(" "+string(lines[3])), " ", ""))
	if err != nil || len(tail) != 16 {
		return 0, stats.Maybe[uint32]{}
	}
	return statusOfSyndrome(uint32(tail[7])), stats.Some(uint32(tail[9])<<16 | uint32(tail[10])<<8 | uint32(tail[11]))
}
