package rules

func captureRules() []Rule {
	return []Rule{{
		ID:      CaptureLoss,
		Title:   "The capture missed packets that the network delivered",
		Meaning: `The file has gaps, but they are the mirror's or the capturing host's. They say nothing against the fabric.`,
		Test: `A hole that is acknowledged with no resend, READ data that the requester did not ask for again, drops that the
capturing program recorded, or holes in a mirror's sequence numbers. From 10% on it is a warning, since faults may be hidden.`,
		Next: `For a fuller capture, keep headers only, enlarge the buffer, and mirror less than the collector's port can carry.`,
	}, {
		ID:      MirrorDuplicates,
		Title:   "The capture holds some frames twice",
		Meaning: `A mirror of both ingress and egress copies each packet twice. The copies are left out of every count.`,
		Test: `A repeat with the same IPv4 ID from a sender that varies it, one taken at another place (other MACs, TTL or
interface), or one in a flow whose packets have all come twice. Equal bytes alone prove nothing.`,
		Next: `Nothing is wrong. Mirroring one direction of each port halves the load.`,
	}, {
		ID:      OneDirection,
		Title:   "Only one direction was captured",
		Meaning: `ACKs, NAKs and CNPs travel the other way. Without them, loss after this point shows only as resends, and gaps stay unexplained.`,
		Test:    `Reliable traffic between two hosts, and no frame in return.`,
		Next:    `Mirror both directions, or give both halves of the TAP. With ECMP the replies may take another link, so capture next to a host.`,
	}, {
		ID:      FileTruncated,
		Title:   "A file is cut short or damaged",
		Meaning: `Everything before the damage was analysed, and nothing after it.`,
		Test:    `A record that ends early, a length that cannot be right, or a broken compressed stream.`,
		Next:    `A cut in the last frame only means that the capture was killed. Otherwise copy the file again.`,
	}, {
		ID:      NoRoCE,
		Title:   "There is no RoCE in the input",
		Meaning: `This is never an all-clear. The usual cause is a capture on the netdev of a card that offloads RoCE.`,
		Test:    `No RoCE v1 or v2 frame, in any tag or tunnel that can be decoded.`,
		Next:    `Run 'roce-pcap devices' on the host to see where RoCE can be captured, or use a switch's mirror or a TAP.`,
	}, {
		ID:      PartialAnalysis,
		Title:   "Part of the input was not analysed",
		Meaning: `The verdict covers less than the whole input, and the finding says what was left out.`,
		Test:    `Reading was interrupted, frames could not be decoded, or there were more connections, host pairs or pause senders than are followed.`,
		Next:    `Analyse the capture in parts, with --host or with --from and --to.`,
	}, {
		ID:      ClockStep,
		Title:   "The capture's clock ran backwards",
		Meaning: `Frames are taken in the order of the file, so counts hold. Anything measured in time across a step does not.`,
		Test:    `A frame stamped over a millisecond before the one ahead of it.`,
		Next:    `If files were joined end to end, give them separately. Otherwise let the capturing host's clock slew, not step.`,
	}}
}
