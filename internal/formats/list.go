package formats

import "strings"

// list is every format. Of two that detect one line, the earlier has it.
var list = []*Format{
	snapshot,
	rdmaStatistic,
	ethtool,
	prometheus,
	ipLink,
	bonding,
	nstat,
	perfquery,
	mlxlink,
	bnxtDebugfs,
	sonicCounters,
	nvueRoCE,
	nvueQoS,
	whatJustHappened,
	eos,
	junos,
	nxosPFC,
	nxosQueuing,
	gnmic,
	namedValues,

	mlnxQoS,
	dcbShow,
	pauseParameters,
	niccliQoS,
	ecnSysfs,
	trafficClass,
	mlxconfig,
	showGIDs,
	ibdev2netdev,
	ibvDevinfo,
	lspci,
	eosPFCStatus,
	sonicPFCPriority,
	nvueRoCESettings,
}

// Names lists the formats of one kind, for help and error messages.
func Names(kind Kind) string {
	var names []string
	for _, format := range list {
		if format.Kind == kind {
			names = append(names, format.Name)
		}
	}
	return strings.Join(names, ", ")
}
