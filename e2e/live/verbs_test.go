//go:build linux && root

package live

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/provenance"
	"github.com/roce-pcap/roce-pcap/internal/testkit/fakeverbs"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

const (
	outOfBuffer = "sys/class/infiniband/mlx5_0/ports/1/hw_counters/out_of_buffer"
	onCard      = "--sysfs sys -i mlx5_0 "
	teardown    = "destroy_flow destroy_qp destroy_cq dereg_mr dereg_mr dealloc_pd destroy_comp_channel close_device"
)

// withCard gives the rig a fake mlx5_0 that replays the frames. settings are those of the fake, without their FAKE_.
func (r *rig) withCard(frames []capture.Record, settings ...string) *rig {
	library, err := fakeLibrary()
	must(r.T, err)
	r.fakeRDMA("mlx5_0", false)
	r.write(outOfBuffer, "4294967290") // about to wrap
	must(r.T, fakeverbs.WriteFrames(r.path("frames"), frames))
	r.env = []string{"LD_LIBRARY_PATH=" + library}
	for _, setting := range append(settings, "FRAMES=frames", "LOG=verbs", "COUNTER="+outOfBuffer) {
		r.env = append(r.env, "FAKE_"+setting)
	}
	return r
}

// calls returns what the fake has logged.
func (r *rig) calls() string {
	data, _ := os.ReadFile(r.path("verbs"))
	return strings.Join(strings.Fields(string(data)), " ")
}

// played waits until the card has no more frames.
func (p *process) played() *process {
	p.eventually("the card to play its frames", func() bool { return strings.Contains(p.calls(), "played") })
	return p
}

// sniffer returns the process ID of the one child.
func (p *process) sniffer() int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.cmd.Process.Pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
			return pid
		}
	}
	p.Fatal("it has no child")
	return 0
}

func (r *rig) note(name string) provenance.Note {
	source, err := capture.Open(r.Context(), []string{r.path(name)}, capture.Options{})
	must(r.T, err)
	defer source.Close()
	for err == nil {
		_, err = source.Next()
	}
	note, _ := provenance.Of(source.Inputs())
	return note
}

func records(gap time.Duration, frames ...[]byte) []capture.Record {
	all := make([]capture.Record, len(frames))
	for i, data := range frames {
		all[i] = capture.Record{Data: data, Length: uint32(len(data)), Time: int64(i) * int64(gap)}
	}
	return all
}

func writes(count int, gap time.Duration) []capture.Record {
	frames := make([][]byte, count)
	for i := range frames {
		frames[i] = sample.Write(uint32(i), 256)
	}
	return records(gap, frames...)
}

func samples() []capture.Record {
	var frames [][]byte
	for _, f := range sample.Frames() {
		frames = append(frames, f.Data)
	}
	return records(time.Millisecond, frames...)
}

func inSlot(f sample.Frame) int { return min(f.Keep, 512) }

func TestSniffedCaptureAnalysesAsTheReplayedFile(t *testing.T) {
	r := newRig(t, static)
	var frames []capture.Record
	file, err := os.Create(r.path("replayed"))
	must(t, err)
	writer, _ := capture.NewWriter(file, capture.Section{})
	must(t, writer.AddInterface(capture.Interface{LinkType: capture.LinkEthernet}))
	_, err = sample.Transfer(2000, 300, 900, 1500).Run(func(_ int, record *capture.Record) error {
		frames = append(frames, capture.Record{Data: bytes.Clone(record.Data), Length: record.Length, Time: record.Time})
		return writer.WritePacket(record, "")
	})
	must(t, err)
	must(t, file.Close())

	began := time.Now()
	p := r.withCard(frames).capture(onCard + "-w out").played()
	r.countPackets("mlx5_0", strconv.Itoa(len(frames)))
	p.interrupt(`mlx5_0 \(verbs sniffer\)`, "32,768 receives", "only the first 512 bytes", "the card's timestamps, set against", `ring 0 \(estimated\), roce-pcap 0`, "100% of the")
	sniffed := r.frames("out")
	if len(sniffed) != len(frames) || sniffed[0].time.Before(began) || sniffed[0].time.After(time.Now()) {
		t.Fatalf("%d of %d frames, from %v", len(sniffed), len(frames), sniffed[0].time)
	}
	for i, f := range sniffed { // the clock's tick is 2 ns, and it wraps on the way
		if off := f.time.Sub(sniffed[0].time) - time.Duration(frames[i].Time-frames[0].Time); off.Abs() > time.Microsecond || strings.Contains(f.data, "\xee\xee\xee\xee") {
			t.Fatalf("frame %d is %v off, and holds %x", i, off, f.data)
		}
	}

	type analysis struct {
		Verdict  struct{ Level string }
		Findings []struct {
			ID, Severity string
			Count        int
		}
		Totals map[string]any
	}
	analyse := func(name string) (a analysis) {
		must(t, json.Unmarshal([]byte(r.shell("roce-pcap analyze --link-speed 100G --format json "+name+" 2>/dev/null").ends(0).output()), &a))
		for _, needsPayload := range []string{"icrc_checked", "capture_dropped"} {
			delete(a.Totals, needsPayload)
		}
		return a
	}
	want := analyse("replayed")
	if diff := cmp.Diff(want, analyse("out")); diff != "" || want.Totals["losses_before"] != 3.0 {
		t.Errorf("the replayed file gives %v, and the capture differs:\n%s", want, diff)
	}
	if note := r.note("out"); !note.Sniffer || note.Drops != provenance.Estimated || note.Clock != provenance.CardClock || *note.Overruns != 0 {
		t.Errorf("the file says %+v", note)
	}
}

func TestSnifferOverrunsAreCountedExactly(t *testing.T) {
	const sent, rnrNAKs = 5000, 7
	frames := writes(sent-rnrNAKs, 0)
	nak := slices.Clone(sample.Write(1, 256)[:62])
	nak[29], nak[42], nak[54] = 2, 0x11, 0x21 // from this host
	frames = append(records(0, slices.Repeat([][]byte{nak}, rnrNAKs)...), frames...)
	r := newRig(t, static).withCard(frames, "MAX_WR=1024")
	r.capture(onCard + "-w out").played().interrupt(`ring 3,976 \(estimated\), roce-pcap 0: the sniffer fell behind`)
	if kept := len(r.frames("out")); kept != 1024 || !strings.Contains(r.calls(), "overruns 3976") || *r.note("out").Overruns != sent-1024 {
		t.Errorf("%d frames were kept, and the card says: %s", kept, r.calls())
	}
	r.shell("roce-pcap analyze --format json out").ends(0, `"capture_dropped": 3976,`)
}

func TestSnifferOverrunsAccuseNobody(t *testing.T) {
	r := newRig(t, static).withCard(writes(3000, 0), "MAX_WR=1024")
	r.write(outOfBuffer, "0")
	p := r.capture(onCard + "-w out").played()
	r.countPackets("mlx5_0", "3000")
	p.interrupt("34.1% of the 3,000")
	found := r.shell("roce-pcap analyze --format json out").ends(0, `"id": "capture-loss"`, `"complete": false`).output()
	if accusation := regexp.MustCompile(`"id": "(receiver-not-ready|packet-loss|counter-\w+)"`).FindString(found); accusation != "" {
		t.Errorf("the analysis has %s", accusation)
	}
}

func TestSnifferQueueOverflowIsCountedExactly(t *testing.T) {
	frames := writes(20_000, 0)
	for i := range frames[1:] {
		frames[i+1].Time = int64(time.Second)
	}
	r := newRig(t, static).withCard(frames, "DRAINED=1")
	p := r.capture(onCard + "-w out -B 512KiB").signal(syscall.SIGSTOP).stopped()
	p.eventually("the sniffer to queue or drop every frame", func() bool { return strings.Contains(p.calls(), "drained") })
	p.signal(syscall.SIGCONT).interrupt("raise -B")
	if kept, dropped := len(r.frames("out")), p.number(`roce-pcap ([\d,]+)`); dropped == 0 || kept+dropped != len(frames) {
		t.Errorf("%d kept and %d dropped, of %d", kept, dropped, len(frames))
	}
}

func TestSnifferFallsBackStepByStep(t *testing.T) {
	t.Parallel()
	const unstamped, whole, slow = "system time, late and bunched, as ", "whole frames cross the bus, as ", "at three calls a frame"
	for settings, want := range map[string]string{
		"LOCKED=5000000":                  "8,192 receives in 4.19 MB, as locked memory ran out",
		"FAIL=create_cq_ex ERRNO=95":      unstamped + "the card gives no stamped completions",
		"LACK=cq_ex":                      unstamped + "the card gives no stamped completions",
		"LACK=clock":                      unstamped + "the card stamps no completions",
		"FAIL=query_device_ex":            unstamped + "the card stamps no completions",
		"LACK=rt_values":                  unstamped + "the card's clock cannot be read",
		"FAIL=query_rt_values":            unstamped + "the card's clock cannot be read",
		"QUIRK=stamps":                    unstamped + "the card's stamps do not match its clock",
		"LACK=mlx5dv":                     slow,
		"FAIL=init_obj":                   slow,
		"QUIRK=layout":                    slow,
		"LACK=null_mr":                    whole + "the card has no null memory region",
		"FAIL=alloc_null_mr ERRNO=95":     whole + "the card has no null memory region",
		"LACK=sge":                        whole + "a receive has only one scatter entry",
		"LACK=null_mr,cq_ex,mlx5dv,clock": whole,
	} {
		t.Run(settings, func(t *testing.T) {
			if !strings.HasPrefix(settings, "LOCKED") {
				settings += " MAX_WR=256"
			}
			r := newRig(t, static).withCard(samples(), strings.Fields(settings)...)
			r.capture(onCard+"-w out").played().interrupt(want, "ring 0")
			if strings.HasPrefix(want, whole) {
				r.wantSamples("out", headers)
			} else {
				r.wantSamples("out", inSlot)
			}
			if note := r.note("out"); (note.Clock == provenance.ReaderClock) != strings.HasPrefix(want, unstamped) && want != whole {
				t.Errorf("the file says %+v", note)
			}
		})
	}
}

func TestSnifferStartsAgainIfTheNullRegionFails(t *testing.T) {
	frames := records(20*time.Millisecond, slices.Repeat([][]byte{sample.Write(1, 1024)}, 10)...)
	r := newRig(t, static).withCard(frames, "QUIRK=null_mr", "MAX_WR=256")
	r.capture(onCard+"-w out").played().interrupt("the card failed a receive into the null memory region", "ring 1 or more")
	if got := len(r.frames("out")); got != 9 || r.note("out").Drops != provenance.Unknown {
		t.Errorf("%d frames of 10 were kept, and the file says %+v", got, r.note("out"))
	}
}

func TestSnifferWithoutACounterSaysSo(t *testing.T) {
	r := newRig(t, static).withCard(writes(5, 0))
	must(t, os.Remove(r.path(outOfBuffer)))
	r.capture(onCard+"-w out").played().interrupt("drops unknown, as the port has no out_of_buffer", "ring unknown")
	r.shell("roce-pcap analyze --format json out").ends(0, `"capture_dropped": null`)
}

func TestSnifferRefusalsNameTheCure(t *testing.T) {
	t.Parallel()
	const cannot, dmesg = "cannot sniff .*; mirror the switch port", "dmesg"
	for settings, want := range map[string]string{
		"FAIL=get_device_list ERRNO=38":     "modprobe ib_uverbs",
		"FAIL=open_device ERRNO=13":         "permission denied.*/dev/infiniband/uverbs",
		"FAIL=query_device":                 dmesg,
		"FAIL=alloc_pd":                     dmesg,
		"FAIL=create_comp_channel":          dmesg,
		"FAIL=reg_mr ERRNO=14":              dmesg,
		"FAIL=reg_mr ERRNO=1":               "ulimit -l unlimited",
		"LOCKED=1000":                       "smallest ring needs more locked memory.*ulimit -l unlimited",
		"FAIL=create_cq_ex ERRNO=12":        "ulimit -l unlimited",
		"FAIL=create_cq LACK=cq_ex":         dmesg,
		"FAIL=create_qp ERRNO=95":           cannot,
		"FAIL=create_qp ERRNO=22":           cannot,
		"FAIL=create_qp ERRNO=1":            "even with CAP_NET_RAW",
		"FAIL=modify_qp":                    cannot,
		"FAIL=modify_qp AFTER=1":            cannot,
		"FAIL=post_recv":                    dmesg,
		"FAIL=create_flow ERRNO=95":         cannot,
		"LACK=extensions":                   cannot,
		"FAIL=create_flow ERRNO=16":         "another sniffer is using the device.*rdma resource show",
		"FAIL=create_flow ERRNO=16 AFTER=1": "another sniffer",
	} {
		t.Run(settings, func(t *testing.T) {
			r := newRig(t, static).withCard(nil, append(strings.Fields(settings), "MAX_WR=256")...)
			r.shell("roce-pcap capture -B 1MiB "+onCard+"-w out -d 5").ends(2, "cannot capture on mlx5_0: .*"+want)
			if _, err := os.Stat(r.path("out")); err == nil || strings.Contains(r.calls(), "open_device") != strings.HasSuffix(r.calls(), "close_device") {
				t.Errorf("it left a file (%v), or the device open: %s", err, r.calls())
			}
		})
	}
}

func TestSnifferFaultsKeepWhatWasCaptured(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"FAIL=poll_cq AFTER=4":                "ibv_poll_cq",
		"FAIL=start_poll AFTER=4 LACK=mlx5dv": "ibv_next_poll",
		"FAIL=post_recv AFTER=1":              "ibv_post_recv",
		"FAIL=req_notify_cq":                  "ibv_req_notify_cq",
		"FAIL=get_cq_event":                   "ibv_get_cq_event",
		"QUIRK=flush":                         "the card shut the sniffer's queue down",
	} {
		t.Run(settings, func(t *testing.T) {
			r := newRig(t, static).withCard(writes(4, 300*time.Millisecond), append(strings.Fields(settings), "MAX_WR=256")...)
			r.capture(onCard+"-w out").ends(2, want+".*dmesg; what was written is valid")
			frames := r.frames("out")
			if r.wantWrites(frames, 0, max(len(frames), 1)); !strings.HasSuffix(r.calls(), teardown) {
				t.Errorf("it ended with: %s", r.calls())
			}
		})
	}
}

func TestSnifferTearsDownInOrderOnAnySignal(t *testing.T) {
	t.Parallel()
	toSniffer := func(s syscall.Signal) func(*process) {
		return func(p *process) {
			must(p.T, syscall.Kill(p.sniffer(), s))
			p.ends(2, "the sniffer got SIG", "9 frames captured")
		}
	}
	for name, end := range map[string]func(*process){
		"SIGINT":              func(p *process) { p.interrupt("9 frames captured") },
		"SIGTERM":             func(p *process) { p.signal(syscall.SIGTERM).ends(0) },
		"SIGKILL":             func(p *process) { p.signal(os.Kill).ends(-1) },
		"the sniffer, SIGHUP": toSniffer(syscall.SIGHUP), "the sniffer, SIGQUIT": toSniffer(syscall.SIGQUIT),
		"both, as srun does": func(p *process) {
			must(p.T, syscall.Kill(p.sniffer(), syscall.SIGTERM))
			p.signal(syscall.SIGTERM).ends(0, "9 frames captured")
		},
		"a vanished device": func(p *process) {
			must(p.T, os.RemoveAll(p.path("sys/class/infiniband/mlx5_0")))
			p.ends(2, "the device mlx5_0 has vanished")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, static).withCard(writes(9, 0), "MAX_WR=256")
			end(r.capture(onCard + "-w out").played())
			r.eventually("the teardown", func() bool { return strings.HasSuffix(r.calls(), "overruns 0 "+teardown) })
		})
	}
	t.Run("the sniffer, SIGKILL", func(t *testing.T) {
		r := newRig(t, static).withCard(writes(9, 0), "MAX_WR=256")
		p := r.capture(onCard + "-w out").played()
		must(t, syscall.Kill(p.sniffer(), syscall.SIGKILL))
		p.ends(2, `the sniffer died \(signal: killed\)`)
	})
}

func TestSnifferKeepsWhatIsAskedFor(t *testing.T) {
	r := newRig(t, libpcap).withCard(samples(), "MAX_WR=256")
	again := func(flags string) {
		must(t, os.RemoveAll(r.path("verbs")))
		r.capture(onCard + flags).played().interrupt("verbs sniffer")
	}
	again("-w all -s 0")
	r.wantSamples("all", func(f sample.Frame) int { return min(f.Keep, 1) * len(f.Data) })
	again("-w some -s 600")
	r.wantSamples("some", func(f sample.Frame) int { return min(f.Keep, 1) * min(len(f.Data), 600) })
	again("-w lldp ether proto 0x88cc and greater 700")
	if frames := r.frames("lldp"); len(frames) != 1 || len(frames[0].data) != 714 {
		t.Errorf("got %v, want the LLDP frame", frames)
	}
	r.shell("roce-pcap watch "+onCard+"-c 20").ends(0, `"type":"end".*"frames":20,`)
}

func TestDeviceTest(t *testing.T) {
	r := newRig(t, static).withCard(writes(50, time.Millisecond), "LACK=null_mr", "MAX_WR=256")
	r.write("sys/class/infiniband/mlx5_0/fw_ver", "28.39.1002")
	r.shell("roce-pcap version").ends(0, "capture  tpacket, verbs\n")
	r.shell("roce-pcap devices --sysfs sys").ends(0, "mlx5_0 .* yes, with verbs", "has not been run on hardware")
	p := r.shell("roce-pcap devices --sysfs sys --test mlx5_0").played()
	r.countPackets("mlx5_0", "100")
	p.ends(0, "firmware 28.39.1002", "Ring +256 receives", "Copy +whole frames cross the bus, as the card has no null", "Time +the card's timestamps",
		"Drops +drops estimated", "Captured +50 frames", "Coverage +50% of the 100 RDMA packets")
	if strings.Contains(p.output(), "192.0.2") {
		t.Error("it names an address")
	}
	r.shell("roce-pcap devices --sysfs sys --test mlx5_0 --format json").ends(0, `"roce_frames": 50,`, `"receives": 256,`)
	r.shell("FAKE_FAIL=create_flow FAKE_ERRNO=95 roce-pcap devices --sysfs sys --test mlx5_0").ends(2, "firmware 28.39.1002", "cannot sniff")
}

// ownCopy returns a folder with those of the programs, which any user may run.
func (r *rig) ownCopy(programs ...string) string {
	dir, err := os.MkdirTemp(binaries, "copy")
	must(r.T, err)
	must(r.T, os.Chmod(dir, 0o755))
	for _, name := range programs {
		r.shell(fmt.Sprintf("cp %s/%s %s", filepath.Dir(r.binary), name, dir)).ends(0)
	}
	return dir
}

func TestSnifferOrLibraryMissing(t *testing.T) {
	r := newRig(t, static).withCard(nil)
	alone := "PATH= " + r.ownCopy("roce-pcap") + "/roce-pcap "
	r.shell(alone+"version").ends(0, `tpacket \(roce-pcap-verbs is not installed\)`)
	r.shell(alone+"capture -w out "+onCard).ends(2, "roce-pcap-verbs, the RDMA sniffer, is neither beside .*go install ./cmd/...")
	r.write("empty/libibverbs.so.1", "")
	r.shell("LD_LIBRARY_PATH=empty roce-pcap capture -w out "+onCard).ends(2, "libibverbs cannot be loaded .*apt install libibverbs1")
	r.shell("LD_LIBRARY_PATH=empty roce-pcap devices --sysfs sys").ends(0, "mlx5_0: libibverbs cannot be loaded")
	r.fakeRDMA("mlx5_1", false)
	r.shell("roce-pcap capture -w out --sysfs sys -i mlx5_1").ends(2, "no provider for mlx5_1")
	r.shell("roce-pcap-verbs").ends(2, "Try 'roce-pcap devices'")
}

// Once the line that the error gives has been run, nothing that the user names is loaded.
func TestSnifferWithCapabilitiesIgnoresTheUsersLibraries(t *testing.T) {
	r := newRig(t, static).withCard(nil, "FAIL=create_qp", "ERRNO=1", "MAX_WR=256")
	dir := r.ownCopy("roce-pcap", "roce-pcap-verbs")
	r.shell("cp -r sys " + dir + " && install -m 666 /dev/null " + dir + "/verbs").ends(0)
	asNobody := "cd " + dir + " && setpriv --reuid 65534 --regid 65534 --clear-groups ./roce-pcap "
	r.shell("setcap cap_net_raw+ep " + dir + "/roce-pcap").ends(0) // which it must not hand on
	r.shell(asNobody+"devices --sysfs sys").ends(0, "mlx5_0: the sniffer lacks CAP_NET_RAW")
	_, line, _ := strings.Cut(r.shell(asNobody+"capture -w /dev/null "+onCard).ends(2, "lacks CAP_NET_RAW").output(), "run once: sudo ")
	r.shell(line+": >"+dir+"/verbs; getcap "+dir+"/roce-pcap-verbs").ends(0, "cap_net_raw=ep")

	// The system's library answers now, and knows no such card.
	p := r.shell(asNobody + "capture -w /dev/null " + onCard + "; test ! -s verbs")
	p.ends(0, "no verbs devices|no provider for mlx5_0")

	// In the system's place, the fake is loaded, and gets none of the variables by which libibverbs would load a driver.
	library, _ := fakeLibrary()
	inPlace := "mount --bind " + library + "/libibverbs.so.1 $(readlink -f /usr/lib/*/libibverbs.so.1) && mount --bind /dev/null $(readlink -f /usr/lib/*/libmlx5.so.1) && "
	r.shell(inPlace+asNobody+"capture -B 1MiB -d 0.1 -w /dev/null "+onCard+"&& test ! -s verbs").ends(0, "32,768 receives")
}
