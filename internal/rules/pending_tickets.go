package rules

func ticketsPending() []Rule {
	return []Rule{
		ecnDisabledRule(),
		unroutableGIDRule(),
		{ID: NoResponse, Checks: []Check{loggedNoResponse}},
		{ID: ReceiverNotReady, Checks: []Check{loggedNotReady}},
		{ID: FatalNAK, Checks: []Check{loggedRefusals}},
		{ID: ConnectFailed, Checks: []Check{loggedConnectFailures}},
		hostErrorRule(),
		{ID: LinkFault, Checks: loggedLinkFaults(), Explains: []string{NoResponse, ConnectFailed}},
		{ID: PCIeFault, Checks: []Check{loggedSlots, loggedBusErrors, perPort(PCIeFault, setToSlowBus)}},
		{ID: LossyPriority, Checks: []Check{perPort(LossyPriority, setLossy), perPort(LossyPriority, setApart)}, Explains: []string{PacketLoss}},
		{ID: GlobalPause, Checks: []Check{perPort(GlobalPause, setGlobalPause)}},
		{ID: QoSMismatch, Checks: []Check{perPort(QoSMismatch, setToOtherClass)}},
		{ID: QoSInconsistent, Checks: []Check{setToDifferentClasses}},
		{ID: MTUMismatch, Checks: []Check{setToDifferentMTUs}},
	}
}
