//go:build linux && (amd64 || arm64)

package verbs

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"unsafe"
)

// layouts gives each mirror's C type, and the C names of its named fields in order.
var layouts = []struct {
	mirror        any
	cType, fields string
	whole         bool // we allocate it, or count on its size
}{
	{ibvContext{}, "ibv_context", "device ops.poll_cq ops.req_notify_cq ops.post_recv abi_compat", true},
	{deviceAttr{}, "ibv_device_attr_ex", "orig_attr.max_qp_wr orig_attr.max_sge orig_attr.max_cqe completion_timestamp_mask hca_core_clock", false},
	{clockValues{}, "ibv_values_ex", "comp_mask raw_clock.tv_sec raw_clock.tv_nsec", true},
	{compChannel{}, "ibv_comp_channel", "fd", false},
	{memoryRegion{}, "ibv_mr", "lkey", false},
	{cqInitAttr{}, "ibv_cq_init_attr_ex", "cqe channel wc_flags", true},
	{extendedCQ{}, "ibv_cq_ex", "status wr_id start_poll next_poll end_poll read_byte_len read_completion_ts", false},
	{completion{}, "ibv_wc", "wr_id status byte_len", true},
	{qpInitAttr{}, "ibv_qp_init_attr", "send_cq recv_cq cap.max_recv_wr cap.max_recv_sge qp_type", true},
	{queuePair{}, "ibv_qp", "qp_num", false},
	{qpAttr{}, "ibv_qp_attr", "qp_state port_num", true},
	{flowAttr{}, "ibv_flow_attr", "type size port", true},
	{receive{}, "ibv_recv_wr", "wr_id next sg_list num_sge", true},
	{scatterEntry{}, "ibv_sge", "addr length lkey", true},
	{mlx5Object{}, "mlx5dv_obj", "cq.in cq.out", false},
	{mlx5CQ{}, "mlx5dv_cq", "buf cqe_cnt cqe_size", true},
	{mlx5Entry{}, "mlx5_cqe64", "byte_cnt timestamp", true},
	{verbsContext{}, "verbs_context", "alloc_null_mr query_rt_values create_cq_ex query_device_ex ibv_destroy_flow ibv_create_flow sz", false},
}

var constants = map[string]int{
	"IBV_ACCESS_LOCAL_WRITE": accessLocalWrite, "IBV_QPT_RAW_PACKET": qpRawPacket, "IBV_QPS_INIT": qpStateInit, "IBV_QPS_RTR": qpStateReceiving,
	"IBV_QP_STATE": qpMaskState, "IBV_QP_PORT": qpMaskPort, "IBV_FLOW_ATTR_SNIFFER": flowSniffer, "IBV_WC_EX_WITH_BYTE_LEN": withByteLen,
	"IBV_WC_EX_WITH_COMPLETION_TIMESTAMP": withTimestamp, "IBV_VALUES_MASK_RAW_CLOCK": valuesRawClock,
	"IBV_WC_WR_FLUSH_ERR": statusFlushed, "MLX5DV_OBJ_CQ": mlx5ObjectCQ,
}

// The C compiler judges: each claim of ours becomes a static assertion on the real headers.
func TestLayoutsMatchTheHeaders(t *testing.T) {
	if _, err := os.Stat("/usr/include/infiniband/mlx5dv.h"); err != nil && os.Getenv("CI") == "" {
		t.Skip("it needs gcc and libibverbs-dev")
	}
	source := "#include <infiniband/mlx5dv.h>\n"
	claim := func(format string, args ...any) {
		source += fmt.Sprintf("_Static_assert(%[1]s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	for _, l := range layouts {
		mirror, names, origin := reflect.TypeOf(l.mirror), strings.Fields(l.fields), "0"
		if l.cType == "verbs_context" {
			origin = fmt.Sprintf("offsetof(struct verbs_context, context) - %d", mirror.Size())
		}
		for field := range mirror.Fields() {
			if field.Name != "_" {
				claim("offsetof(struct %s, %s) == %s + %d", l.cType, names[0], origin, field.Offset)
				claim("sizeof(((struct %s *)0)->%s) == %d", l.cType, names[0], field.Type.Size())
				names = names[1:]
			}
		}
		if l.whole {
			claim("sizeof(struct %s) == %d", l.cType, mirror.Size())
		}
	}
	claim("sizeof(struct ibv_device_attr) <= %d", unsafe.Sizeof(deviceAttr{}))
	for name, value := range constants {
		claim("%s == %d", name, value)
	}
	gcc := exec.Command("gcc", "-fsyntax-only", "-fno-diagnostics-show-caret", "-xc", "-")
	gcc.Stdin = strings.NewReader(source)
	if output, err := gcc.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
