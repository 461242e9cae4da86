//go:build linux && (amd64 || arm64)

package verbs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// explain adds the cure to an error.
func explain(err error) *sniffer.Fault {
	if fault, ok := errors.AsType[*sniffer.Fault](err); ok {
		return fault
	}
	failed, _ := errors.AsType[*verbError](err)
	in := func(verbs ...string) bool { return failed != nil && slices.Contains(verbs, failed.verb) }
	fault := func(reason, fix string) *sniffer.Fault {
		return &sniffer.Fault{Reason: fmt.Sprintf("%s (%v)", reason, err), Fix: fix}
	}
	switch {
	case in("ibv_get_device_list"):
		return fault("the kernel offers no verbs devices", "run: sudo modprobe ib_uverbs")
	case in("ibv_open_device"):
		return fault("the device cannot be opened", "check that /dev/infiniband/uverbs* is there, in a container too, and that this user may write to it")
	case lacksLockedMemory(err):
		return fault("even the smallest ring needs more locked memory than the limit"+lockedLimit(), "use sudo, or raise it: ulimit -l unlimited")
	case in("ibv_create_qp", "ibv_create_flow") && errors.Is(err, os.ErrPermission):
		if refusal := missingRights(); refusal != nil {
			return fault(refusal.Reason, refusal.Fix)
		}
		return fault("the driver refuses a sniffer even with CAP_NET_RAW", "run on the host and on the physical function, not in a container or a guest")
	case in("ibv_create_flow") && (errors.Is(err, unix.EBUSY) || errors.Is(err, unix.EEXIST)):
		return fault("another sniffer is using the device", "stop that tcpdump, ibdump or roce-pcap; 'rdma resource show qp type RAW_PACKET' names it")
	case in("ibv_create_qp", "ibv_modify_qp", "ibv_create_flow"):
		return fault("this card, firmware or virtual function cannot sniff", sniffer.UseMirror)
	}
	return fault("the sniffer failed", "see what the driver says in dmesg")
}

// lacksLockedMemory reports whether a smaller ring might succeed. A limit of zero gives EPERM.
func lacksLockedMemory(err error) bool {
	failed, ok := errors.AsType[*verbError](err)
	return ok && slices.Contains([]string{"mmap", "ibv_reg_mr", "ibv_create_cq", "ibv_create_cq_ex", "ibv_create_qp"}, failed.verb) &&
		(failed.errno == unix.ENOMEM || failed.errno == unix.EPERM && failed.verb == "ibv_reg_mr")
}

func lockedLimit() string {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return ""
	}
	return " of " + human.Bytes(limit.Cur)
}

// missingRights returns a fault if this process lacks CAP_NET_RAW. roce-pcap hands on none of its own capabilities.
func missingRights() *sniffer.Fault {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // a process may always read its own
	if sets[0].Effective&(1<<unix.CAP_NET_RAW) != 0 {
		return nil
	}
	path, err := os.Executable()
	if err != nil || filepath.Base(path) != sniffer.Program { // a copy that collect carried here will not stay
		return &sniffer.Fault{Reason: "the sniffer lacks CAP_NET_RAW", Fix: "run as root, or install " + sniffer.Program + " on this host and give it cap_net_raw"}
	}
	return &sniffer.Fault{Reason: "the sniffer lacks CAP_NET_RAW", Fix: "use sudo, or run once: sudo setcap cap_net_raw+ep " + human.ShellWord(path)}
}
