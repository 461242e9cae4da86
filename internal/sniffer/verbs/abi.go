//go:build linux && (amd64 || arm64)

package verbs

import "unsafe"

// These mirror rdma-core's verbs.h and mlx5dv.h, whose layouts are a stable ABI.
// Each has its full size if we allocate it. A test holds every named field against the headers.

const (
	accessLocalWrite = 1           // IBV_ACCESS_LOCAL_WRITE
	qpRawPacket      = 8           // IBV_QPT_RAW_PACKET
	qpStateInit      = 1           // IBV_QPS_INIT
	qpStateReceiving = 2           // IBV_QPS_RTR
	qpMaskState      = 1 << 0      // IBV_QP_STATE
	qpMaskPort       = 1 << 5      // IBV_QP_PORT
	flowSniffer      = 3           // IBV_FLOW_ATTR_SNIFFER
	withByteLen      = 1 << 0      // IBV_WC_EX_WITH_BYTE_LEN
	withTimestamp    = 1 << 7      // IBV_WC_EX_WITH_COMPLETION_TIMESTAMP
	valuesRawClock   = 1 << 0      // IBV_VALUES_MASK_RAW_CLOCK
	statusFlushed    = 5           // IBV_WC_WR_FLUSH_ERR
	mlx5ObjectCQ     = 1 << 1      // MLX5DV_OBJ_CQ
	abiExtended      = ^uintptr(0) // __VERBS_ABI_IS_EXTENDED
)

// ibvContext is struct ibv_context. The header's inline functions call through it.
type ibvContext struct {
	device      uintptr
	_           [11]uintptr
	pollCQ      uintptr
	reqNotifyCQ uintptr
	_           [13]uintptr
	postRecv    uintptr
	_           [96 - 40]byte
	_           [mutexSize]byte
	abiCompat   uintptr
}

// verbsContext is the part of struct verbs_context that precedes the ibv_context. It grows at its front.
type verbsContext struct {
	allocNullMR   uintptr
	_             [21]uintptr
	queryRTValues uintptr
	createCQEx    uintptr
	_             uintptr
	queryDeviceEx uintptr
	destroyFlow   uintptr
	_             uintptr
	createFlow    uintptr
	_             [8]uintptr
	size          uintptr
}

// extension returns the function at that offset in verbsContext, or 0 if the library or the provider has none.
func (c *ibvContext) extension(offset uintptr) uintptr {
	var v verbsContext
	back := unsafe.Sizeof(v) - offset
	before := func(bytes uintptr) uintptr { return *(*uintptr)(unsafe.Add(unsafe.Pointer(c), -int(bytes))) }
	if c.abiCompat != abiExtended || before(unsafe.Sizeof(v)-unsafe.Offsetof(v.size)) < back+unsafe.Sizeof(*c) {
		return 0
	}
	return before(back)
}

// deviceAttr is struct ibv_device_attr_ex, which starts with the plain ibv_device_attr.
type deviceAttr struct {
	_             [112]byte
	maxQPWR       int32
	_             int32
	maxSGE        int32
	_             [2]int32
	maxCQE        int32
	_             [128]byte
	timestampMask uint64
	clockKHz      uint64
	_             [120]byte
}

type clockValues struct { // struct ibv_values_ex
	mask                 uint32
	seconds, nanoseconds uint64
}

type compChannel struct { // struct ibv_comp_channel
	_  uintptr
	fd int32
}

type memoryRegion struct { // struct ibv_mr
	_    [36]byte
	lkey uint32
}

type cqInitAttr struct { // struct ibv_cq_init_attr_ex
	entries uint32
	_       uintptr
	channel uintptr
	_       uint32
	flags   uint64
	_       [2]uint64
}

// extendedCQ is struct ibv_cq_ex, which starts as an ibv_cq does.
type extendedCQ struct {
	_                            [32 + mutexSize + 60]byte
	status                       uint32
	id                           uint64
	startPoll, nextPoll, endPoll uintptr
	_                            [2]uintptr
	readByteLen                  uintptr
	_                            [7]uintptr
	readTimestamp                uintptr
}

type completion struct { // struct ibv_wc
	id     uint64
	status uint32
	_      [2]uint32
	length uint32
	_      [24]byte
}

type qpInitAttr struct { // struct ibv_qp_init_attr
	_              uintptr
	sendCQ, recvCQ uintptr
	_              uintptr
	_              uint32
	maxRecvWR      uint32
	_              uint32
	maxRecvSGE     uint32
	_              uint32
	kind           uint32
	_              uint64
}

type queuePair struct { // struct ibv_qp
	_      [52]byte
	number uint32
}

type qpAttr struct { // struct ibv_qp_attr
	state uint32
	_     [125]byte
	port  uint8
	_     [14]byte
}

type flowAttr struct { // struct ibv_flow_attr
	_    uint32
	kind uint32
	size uint16
	_    [3]byte
	port uint8
	_    uint32
}

type receive struct { // struct ibv_recv_wr
	id      uint64
	next    *receive
	entries *scatterEntry
	count   int32
}

type scatterEntry struct { // struct ibv_sge
	address      uintptr
	length, lkey uint32
}

type mlx5Object struct { // struct mlx5dv_obj
	_     [2]uintptr
	cqIn  uintptr
	cqOut *mlx5CQ
	_     [10]uintptr
}

type mlx5CQ struct { // struct mlx5dv_cq
	buffer      unsafe.Pointer
	_           uintptr
	count, size uint32
	_           [3]uint64
}

// mlx5Entry is struct mlx5_cqe64. Its fields are big-endian.
type mlx5Entry struct {
	_      [44]byte
	length [4]byte
	stamp  [8]byte
	_      [8]byte
}
