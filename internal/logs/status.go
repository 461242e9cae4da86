package logs

import (
	"fmt"
	"strings"
)

// Status is an ibv_wc_status, which is also the kernel's ib_wc_status.
type Status uint8

// The statuses that have a reading of their own.
const (
	LocalProtection Status = 4
	Flushed         Status = 5
	RetryExceeded   Status = 12
	RNRExceeded     Status = 13
)

// Blame says where a status puts the fault.
type Blame uint8

// The places.
const (
	Unplaced     Blame = iota // the status does not say
	ThisHost                  // its program, memory or bus
	NoAnswer                  // the path, the GID or a dead peer
	PeerNotReady              // the peer's program posted no receive
	Refused                   // the peer refused the request
	PeerFailed                // the peer answered wrongly, or gave up
)

type meaning struct {
	status   Status
	syndrome uint32 // in an mlx5 completion; 0 if it has none
	name     string // after IBV_WC_
	text     string // as ibv_wc_status_str has it
	blame    Blame
}

// meanings follows rdma-core's verbs.h, enum_strs.c and mlx5dv.h.
var meanings = []meaning{
	{1, 0x01, "LOC_LEN_ERR", "local length error", ThisHost},
	{2, 0x02, "LOC_QP_OP_ERR", "local QP operation error", ThisHost},
	{LocalProtection, 0x04, "LOC_PROT_ERR", "local protection error", ThisHost},
	{Flushed, 0x05, "WR_FLUSH_ERR", "work request flushed error", Unplaced},
	{6, 0x06, "MW_BIND_ERR", "memory management operation error", ThisHost},
	{7, 0x10, "BAD_RESP_ERR", "bad response error", PeerFailed},
	{8, 0x11, "LOC_ACCESS_ERR", "local access error", ThisHost},
	{9, 0x12, "REM_INV_REQ_ERR", "remote invalid request error", Refused},
	{10, 0x13, "REM_ACCESS_ERR", "remote access error", Refused},
	{11, 0x14, "REM_OP_ERR", "remote operation error", Refused},
	{RetryExceeded, 0x15, "RETRY_EXC_ERR", "transport retry counter exceeded", NoAnswer},
	{RNRExceeded, 0x16, "RNR_RETRY_EXC_ERR", "RNR retry counter exceeded", PeerNotReady},
	{16, 0x22, "REM_ABORT_ERR", "aborted error", PeerFailed},
	{19, 0, "FATAL_ERR", "fatal error", Unplaced},
	{20, 0, "RESP_TIMEOUT_ERR", "response timeout error", Unplaced},
	{21, 0, "GENERAL_ERR", "general error", Unplaced},
}

func meaningWhere(fits func(*meaning) bool) meaning {
	for i := range meanings {
		if fits(&meanings[i]) {
			return meanings[i]
		}
	}
	return meaning{}
}

func (s Status) meaning() meaning {
	return meaningWhere(func(m *meaning) bool { return m.status == s })
}

// Blame says where the status puts the fault.
func (s Status) Blame() Blame { return s.meaning().blame }

// String gives the status as people search for it: by number, name and text.
func (s Status) String() string {
	switch m := s.meaning(); {
	case s == 0:
		return "a status that the log does not give"
	case m.name == "":
		return fmt.Sprintf("status %d", uint8(s))
	default:
		return fmt.Sprintf("status %d (%s: %s)", uint8(s), m.name, m.text)
	}
}

// statusOfNumber reads the decimal status at the start of text, also in the form "IBV_WC_NAME(12)". It returns 0 for none.
func statusOfNumber(text string) Status {
	if name, ok := strings.CutPrefix(text, "IBV_WC_"); ok {
		end := strings.IndexAny(name+" ", "( ")
		if !strings.HasPrefix(name[end:], "(") {
			return meaningWhere(func(m *meaning) bool { return m.name == name[:end] }).status
		}
		text = name[end+1:]
	}
	if n := decimal(text); n.Value < 256 {
		return Status(n.Value)
	}
	return 0
}

func statusOfSyndrome(syndrome uint32) Status {
	return meaningWhere(func(m *meaning) bool { return syndrome != 0 && m.syndrome == syndrome }).status
}

func statusOfText(text string) Status {
	text = strings.ToLower(text)
	return meaningWhere(func(m *meaning) bool { return strings.HasPrefix(text, strings.ToLower(m.text)) }).status
}
