package bth

// CMKind is the MAD attribute that names a connection manager message (IBA volume 1, 12.6).
type CMKind uint16

// The connection manager's messages.
const (
	CMRequest CMKind = 0x10 + iota
	CMReceipt
	CMReject
	CMReply
	CMReadyToUse
	CMDisconnectRequest
	CMDisconnectReply
	CMServiceRequest
	CMServiceReply
	CMLoadAlternatePath
	CMAlternatePathReply
)

// CM is a connection manager message. A field that its kind lacks is zero.
type CM struct {
	Kind CMKind
	// Truncated says that the capture ends before the last field read here.
	// The fields that it cut off are zero.
	Truncated bool

	LocalID, RemoteID uint32 // communication IDs, as the message's sender sees them

	// QP is the sender's queue pair in a request or reply, and the receiver's
	// in a disconnect request.
	QP uint32
	// StartPSN, in a request or reply, is where the message's receiver starts sending.
	StartPSN PSN

	ServiceID    uint64 // request
	PathMTU      int    // request, in bytes
	RetryCount   uint8  // request
	ACKTimeout   uint8  // request: n in 4.096 us x 2^n
	TrafficClass uint8  // request
	RejectReason uint16 // reject
}
