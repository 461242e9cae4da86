package counters

// meaning is one row of the table of what counters count.
type meaning struct {
	event Event
	group Group
	role  string // of the device that counts it
	text  string
	// names are the vendors' spellings, apart by commas. "#" stands for a priority or class, a leading
	// "rdma:" keeps a name to RDMA devices, and a trailing "@32" marks one that mlx5 keeps in 32 bits.
	names string
}

const (
	requester    = "requester"
	responder    = "responder"
	dataSender   = "data sender"
	dataReceiver = "data receiver"
	sender       = "sender"
	receiver     = "receiver"
	paused       = "paused side"
	pausing      = "pausing side"
	aSwitch      = "switch"
	either       = "either end"
)

// meanings maps the names of mlx5, bnxt_re, ionic, irdma, hns, erdma and rxe, of their netdevs, and of switches.
var meanings = []meaning{
	{NAKReceived, Loss, requester, "sequence NAKs received: its packets were lost or late",
		"packet_seq_err@32, seq_err_naks_rcvd, req_rx_pkt_seq_err, Nak Sequence Error, rcvd_seq_err"},
	{OutOfSequence, Loss, responder, "gaps in arriving requests: lost or late on the way here",
		"out_of_sequence@32, oos_drop_count, res_oos_drop_count, resp_rx_outouf_seq, Rcvd Out of order packets, out_of_seq_request"},
	{NAKSent, Loss, responder, "sequence NAKs sent", "resp_tx_pkt_seq_err"},
	{Duplicate, Loss, responder, "requests that arrived again", "duplicate_request@32, dup_req, resp_rx_dup_request, req_rx_dup_response"},
	{ImpliedNAK, Loss, requester, "gaps in READ data on its way here",
		"implied_nak_seq_err@32, missing_resp, req_rx_impl_nak_seq_err, Nak Sequence Error Implied"},
	{Timeout, Loss, requester, "ACK timeouts: no answer came in time", "local_ack_timeout_err@32, to_retransmits, tx_rdma_ack_timeout, rdma:RTO"},
	{RetryRound, Loss, requester, "rounds of resending, after a NAK or a timeout", "completer_retry_err"},
	{RetriesExceeded, Loss, requester, "connections that gave up on a silent peer",
		"req_transport_retries_exceeded@32, max_retry_exceeded, req_tx_retry_excd_err, retry_exceeded_err"},
	{Resent, Loss, requester, "packets sent again", "tx_rdma_retx_pkts"},
	{AdaptiveResend, Loss, requester, "resends ahead of the ACK timeout", "roce_adp_retrans@32, roce_adp_retrans_to@32"},
	{SlowRestart, Loss, either, "slow restarts after loss or idleness", "roce_slow_restart@32, roce_slow_restart_trans@32"},
	{SendFailed, Loss, sender, "packets that the host failed to send", "rdma:send_err, tx_err_pkt"},
	{TxDrop, Loss, sender, "packets discarded on the way out: link down, or paused too long",
		"tx_discards_phy, port_xmit_discards, tx_roce_discards, tx_roce_discard_pkts, tx_stat_discard, tx_dropped_link_down.nic, hw_tx_dropped"},
	{NICDrop, Loss, receiver, "packets dropped in the NIC for lack of buffer",
		"rx_prio#_discards, rx_prio#_buf_discard, rx_prio#_cong_discard, rx_discards_phy, rx_discard_packets_cos#, rx_roce_discards, " +
			"rx_roce_discard_pkts, rx_stat_discard, rx_dropped.nic, ip4InDiscards, ip6InDiscards, hw_rx_dropped, port_rcv_discards"},
	{RingDrop, Loss, receiver, "frames that the netdev missed; on mlx5, the Ethernet ring and not RoCE", "rx_missed_errors"},
	{IWARP, Loss, either, "iWARP's resends and errors; RoCE may not count here",
		"RetransSegs, rdma:tcpRetransSegs, InOptErrors, rdma:tcpInOptErrors, InProtoErrors, rdma:tcpInProtoErrors"},
	{TooLong, Loss, receiver, "frames dropped as longer than the MTU",
		"rx_oversize_pkts_phy, rx_out_of_range_len_phy, tx_errors_phy, rx_mtu_err_frames, rx_ovrsz_frames, rx_oversize.nic, " +
			"rx_rdma_mtu_discard_pkts, frames_rx_oversized, giants, rx Oversized frames, in-oversize-frames"},
	{SwitchDrop, Loss, aSwitch, "packets dropped by the switch",
		"Drop/pkts, Dropped/pkts, WredDrp/pkts, droppacket, TX_DRP, dropped-pkts, out-discards, output discards, tx Drops, Dropped packets, " +
			"WRED/AFD & Tail Drop Pkts, WD & Tail Drop Pkts, Tail Drop Pkts, tx-uc-buffer-discards, wred-discards"},
	{IngressDrop, Loss, aSwitch, "packets dropped as they came into the switch",
		"RX_DRP, in-discards, input discards, rx Drops, Ingress PG dropped packets, Ingress MMU Drop Pkts, rx-buffer-discards, rx-shared-buffer-discards"},
	{RoCEDrop, Loss, aSwitch, "RoCE packets dropped for lack of buffer", "rx-roce-stats/no-buffer-discard, tx-roce-stats/unicast-no-buffer-discard"},
	{CNPDrop, Loss, aSwitch, "CNPs dropped for lack of buffer", "tx-cnp-stats/unicast-no-buffer-discard"},
	{OtherDrop, Loss, receiver, "dropped packets that were not RoCE", "rx-non-roce-stats/no-buffer-discard, rx_out_of_buffer"},

	{RNRReceived, Starvation, requester, "RNR NAKs received: the peer had no receive posted",
		"rnr_nak_retry_err@32, rnr_naks_rcvd, req_rx_rnr_retry_err, RNR received, rcvd_rnr_err"},
	{RNRSent, Starvation, responder, "requests that found no receive posted here",
		"out_of_buffer@32, rdma:rx_out_of_buffer, res_oob_drop_count, resp_rx_outof_buf, resp_tx_rnr_retry_err, RNR sent, send_rnr_err"},
	{RNRExceeded, Starvation, requester, "connections that gave up after RNR NAKs", "req_rnr_retries_exceeded@32, retry_rnr_exceeded_err"},

	{FatalReceived, Verbs, requester, "requests that the peer refused",
		"req_remote_access_errors@32, req_remote_invalid_request@32, req_rx_rmt_acc_err, req_rx_rmt_req_err, req_rx_oper_err, " +
			"remote_access_err, remote_invalid_req_err, remote_op_err"},
	{FatalSent, Verbs, responder, "requests refused here: bad key, bounds or length",
		"resp_remote_access_errors@32, resp_local_length_error@32, resp_tx_rmt_acc_err, resp_tx_rmt_inval_req_err, resp_tx_rmt_oper_err, " +
			"resp_rx_loc_len_err, resp_rx_inval_request, res_rx_invalid_rkey, res_tx_invalid_rkey, res_rx_domain_err, res_tx_domain_err, " +
			"res_rx_no_perm, res_tx_no_perm, res_rx_range_err, res_tx_range_err, res_length_mismatch, res_exceed_max, res_exceeds_wqe, " +
			"res_opcode_err, res_unsup_opcode, res_unaligned_atomic, res_rem_inv_err, res_invalid_dup_rkey"},
	{LocalError, Verbs, either, "errors in this host's own work requests",
		"req_tx_loc_acc_err, req_tx_loc_oper_err, req_tx_mem_mgmt_err, req_tx_loc_sgl_inv_err, resp_rx_loc_oper_err, local_protection_err, local_qp_op_err, " +
			"mem_mgmt_op_err, resp_tx_loc_sgl_inv_err, res_wqe_format_err"},
	{FailedWork, Verbs, either, "work that completed in error, flushes included",
		"req_cqe_error@32, resp_cqe_error@32, req_rx_cqe_err, resp_rx_cqe_err, unrecoverable_err"},
	{FlushedWork, Verbs, either, "work flushed; ordinary teardown does this too", "req_cqe_flush_error@32, resp_cqe_flush_error@32, req_rx_cqe_flush, resp_rx_cqe_flush"},

	{CEReceived, Congestion, dataReceiver, "packets that arrived marked CE",
		"np_ecn_marked_roce_packets, cc_rx_ce_pkts, rx_ecn_marked_pkts, rx_rdma_ecn_pkts, RxECNMrkd"},
	{CNPSent, Congestion, dataReceiver, "CNPs sent, asking the sender to slow down",
		"np_cnp_sent, np_cnp_pkts, cc_tx_cnp_pkts, tx_cnp_pkts, tx_rdma_cnp_pkts, cnpSent, tx_cnp_pkt, CNP Tx Pkts"},
	{CNPHandled, Congestion, dataSender, "CNPs received, asking it to slow down",
		"rp_cnp_handled, cc_rx_cnp_pkts, rx_cnp_pkts, rx_rdma_cnp_pkts, cnpHandled, rx_cnp_pkt, CNP Rx Pkts"},
	{CNPIgnored, Congestion, dataSender, "CNPs received and ignored: congestion control is off", "rp_cnp_ignored, cnpIgnored"},
	{SlowRestartCNP, Congestion, dataReceiver, "CNPs sent for a gap, not for a mark", "roce_slow_restart_cnps@32"},
	{CEMarked, Congestion, aSwitch, "packets that the switch marked CE", "EcnMarked/pkts, tx-ecn-stats/ecn-marked-packets, ecn-marked-pkts, tx ecn-marked-packets, ECN Pkts"},
	{NICMarked, Congestion, receiver, "packets that the NIC itself marked CE: the host is slow", "rx_prio#_marked"},
	{CNPForwarded, Congestion, aSwitch, "packets sent in the CNP class", "tx-cnp-stats/cnp-packets"},

	{PFCReceived, Pause, paused, "PFC frames received: it was held back",
		"rx_prio#_pause, rx_pfc_ena_frames_pri#, rx_pfc_frames, rx_priority_#_xoff.nic, mac_rx_pfc_pri#_pkt_num, frames_rx_pripause, " +
			"rx PFC#, RxPPP, rxFrames, rx-pfc-stats/pause-packets"},
	{PFCSent, Pause, pausing, "PFC frames sent: it could not keep up",
		"tx_prio#_pause, tx_pfc_ena_frames_pri#, tx_pfc_frames, tx_priority_#_xoff.nic, mac_tx_pfc_pri#_pkt_num, frames_tx_pripause, " +
			"tx PFC#, TxPPP, txFrames, tx-pfc-stats/pause-packets"},
	{PFCTimeReceived, Pause, paused, "microseconds held back by PFC", "rx_prio#_pause_duration, pfc_pri#_rx_duration_us, rx_pripause_#_1us_count"},
	{PFCTimeSent, Pause, pausing, "microseconds that it held its neighbour back", "tx_prio#_pause_duration, pfc_pri#_tx_duration_us, tx_pripause_#_1us_count"},
	{PFCSpells, Pause, paused, "spells of pause", "rx_prio#_pause_transition, pfc_pri#_rx_transitions"},
	{GlobalReceived, Pause, paused, "802.3x pause frames received: every priority stopped",
		"rx_global_pause, rx_pause_frames, link_xoff_rx.nic, mac_rx_mac_pause_num, frames_rx_pause, in-mac-pause-frames, " +
			"PAUSE input, rx MAC pause frames"},
	{GlobalSent, Pause, pausing, "802.3x pause frames sent: they stop every priority",
		"tx_global_pause, tx_pause_frames, link_xoff_tx.nic, mac_tx_mac_pause_num, frames_tx_pause, out-mac-pause-frames, " +
			"PAUSE output, tx MAC pause frames"},
	{GlobalTimeReceived, Pause, paused, "microseconds held back by 802.3x pause", "rx_global_pause_duration"},
	{GlobalTimeSent, Pause, pausing, "microseconds of 802.3x pause asked for", "tx_global_pause_duration"},
	{PauseReceived, Pause, paused, "pause frames of either kind received", "rx_pause_ctrl_phy, rx pause-frames"},
	{PauseSent, Pause, pausing, "pause frames of either kind sent", "tx_pause_ctrl_phy, tx pause-frames"},
	{PauseDetail, Pause, either, "ends of pauses, or pause time in the vendor's unit",
		"rx_priority_#_xon.nic, tx_priority_#_xon.nic, link_xon_rx.nic, link_xon_tx.nic, rx_global_pause_transition, pfc_pri#_tx_transitions, " +
			"rx-pfc-stats/pause-duration, tx-pfc-stats/pause-duration, rx-pause-duration, tx-pause-duration"},
	{Headroom, Pause, pausing, "most bytes of headroom in use since the last clear", "Ingress headroom per PG"},
	{StormDetected, Pause, paused, "pause storms that the watchdog caught", "STORM DETECTED"},
	{StormRestored, Pause, paused, "pause storms that ended", "STORM RESTORED"},
	{StormActive, Pause, paused, "1 while the watchdog holds the queue stormed", "STORM STATUS"},
	{StormDrop, Pause, paused, "packets that the watchdog dropped", "TX DROP, RX DROP"},
	{NICStall, Pause, pausing, "times the NIC stalled and paused without a break", "tx_pause_storm_warning_events, tx_pause_storm_error_events"},

	{BadICRC, Physical, receiver, "RoCE packets with a wrong ICRC", "rx_icrc_encapsulated, rdma:CRC errors"},
	{BadFCS, Physical, receiver, "frames damaged on this link",
		"rx_crc_errors_phy, rx_crc_errors, rx_crc_errors.nic, rx_fcs_err_frames, mac_rx_fcs_err_pkt_num, frames_rx_bad_fcs, in-fcs-errors, in-crc-errors, " +
			"CRC, rx CRC/Align errors, rx Framing errors"},
	{SymbolError, Physical, receiver, "receive errors that FEC did not correct",
		"rx_symbol_err_phy, rx_pcs_symbol_err_phy, rx_pcs_symbol_err, rx_fec_uncorrectable_blocks, symbol_error, illegal_bytes.nic, symbol, " +
			"Effective Physical Errors, Symbol Errors, FEC_UNCORR, FEC Uncorrected Errors"},
	{ReceiveError, Physical, receiver, "frames received with any error, too long ones included",
		"port_rcv_errors, rx_err_pkt, RX_ERR, rx_errors, input errors, rx Errors, in-errors"},
	{Corrected, Physical, receiver, "errors that FEC corrected; some are normal",
		"rx_corrected_bits_phy, rx_corrected_bits, rx_fec_corrected_blocks, rx_err_lane_#_phy, Raw Physical Errors Per Lane, " +
			"FEC_CORR, FEC_SYMBOL_ERR, FEC Corrected Errors"},
	{LinkDown, Physical, either, "times the link went down",
		"link_downed, link_down_events_phy, link_down_events, mac_local_faults.nic, mac_remote_faults.nic, carrier-transitions, " +
			"tx Carrier transitions, link status changes, Link Down Counter, Link Failure Count, carrier_changes, module_unplug"},
	{LinkIsDown, Physical, either, "1 while the link is down", "link is down"},
	{PortIsDown, Physical, either, "1 while the switch port has no link", "port is down"},
	{BadSignal, Physical, receiver, "1 while the card rates the signal as bad", "bad signal integrity"},

	{BusError, Bus, either, "errors on the card's PCIe link", "rx_pci_signal_integrity, tx_pci_signal_integrity, res_rx_pci_err, res_tx_pci_err"},
	{BusStall, Bus, either, "times the PCIe bus could not keep up",
		"outbound_pci_buffer_overflow, outbound_pci_stalled_rd_events, outbound_pci_stalled_wr_events"},
	{BusStallShare, Bus, either, "percent of the last second that the bus was stalled", "outbound_pci_stalled_rd, outbound_pci_stalled_wr"},

	{PacketsSent, Traffic, sender, "RDMA packets sent",
		"port_xmit_packets, rdma:tx_pkts, tx_rdma_ucast_pkts, ip#OutPkts, sent_pkts, rdma:tx_pkt, hw_tx_packets_cnt, rdma:Tx Pkts"},
	{PacketsReceived, Traffic, receiver, "RDMA packets received",
		"port_rcv_packets, rdma:rx_pkts, rx_rdma_ucast_pkts, ip#InPkts, rcvd_pkts, rdma:rx_pkt, hw_rx_packets_cnt, rdma:Rx Pkts"},
	{VportSent, Traffic, sender, "RDMA packets sent", "tx_vport_rdma_unicast_packets"},
	{VportReceived, Traffic, receiver, "RDMA packets received", "rx_vport_rdma_unicast_packets"},
	{WordsSent, Traffic, sender, "RDMA data sent (the counter is in 4-byte units)", "port_xmit_data"},
	{WordsReceived, Traffic, receiver, "RDMA data received (the counter is in 4-byte units)", "port_rcv_data"},
	{PortSent, Traffic, sender, "frames sent by the port", "tx_packets_phy, tx_total_frames, tx_unicast.nic, frames_tx_ok, RoCE Only Tx Pkts"},
	{PrioritySent, Traffic, sender, "frames sent on that priority, RoCE or not", "tx_prio#_packets, tx_packets_pri#"},
	{PriorityReceived, Traffic, receiver, "frames received on that priority, RoCE or not", "rx_prio#_packets, rx_packets_pri#"},
	{Requests, Traffic, responder, "requests of that kind received",
		"rx_write_requests@32, rx_read_requests@32, rx_atomic_requests@32, rx_dct_connect@32, rx_write_req, rx_read_req, rx_atomic_req, " +
			"InRdmaWrites, iwInRdmaWrites, InRdmaReads, iwInRdmaReads"},
	{Completions, Traffic, either, "SENDs or receives completed", "rdma_sends, rdma_recvs"},
	{DeferredACK, Traffic, requester, "responses queued behind others; not an error", "ack_deferred"},
}
