//go:build linux && root

package live

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/testkit/sample"
)

// sendTransfer plays both directions of a transfer at the near end, as a mirror port would, and returns how many frames that took.
func (r *rig) sendTransfer(messages int, lose ...int) int {
	r.Helper()
	var frames [][]byte
	_, err := sample.Transfer(messages, lose...).Run(func(_ int, record *capture.Record) error {
		frames = append(frames, bytes.Clone(record.Data))
		return nil
	})
	must(r.T, err)
	must(r.T, r.Far.Send(len(frames), func(i int) []byte { return frames[i] }))
	return len(frames)
}

type watchLine struct {
	Schema                int
	Type, State, ID, File string
	Count, Frames         int
	Totals                struct {
		Frames  int
		Dropped *int `json:"capture_dropped"`
	}
	Findings []struct{ ID string }
}

// watchLines reads the file called lines by type, having checked that every line is one JSON object.
func (r *rig) watchLines() map[string][]watchLine {
	r.Helper()
	byType := map[string][]watchLine{}
	for text := range strings.Lines(r.read("lines")) {
		var line watchLine
		if err := json.Unmarshal([]byte(text), &line); err != nil || line.Schema != 1 {
			r.Fatalf("%v in the line %s", err, text)
		}
		if line.Type == "finding" && line.ID != "bottleneck" { // which any busy connection has
			line.Type = "fault"
		}
		byType[line.Type] = append(byType[line.Type], line)
	}
	return byType
}

func TestWatchWritesJSONLines(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		p := r.shell("exec roce-pcap watch -i cap0 --interval 50ms --fail-on warning >lines").await("watching cap0")
		sent := r.sendTransfer(500, 100, 300)
		r.eventually("the finding", func() bool { return strings.Contains(r.read("lines"), `"id":"packet-loss"`) })
		p.signal(os.Interrupt).ends(1)
		lines := r.watchLines()
		findings, end := lines["fault"], lines["end"]
		if len(lines["status"]) == 0 || len(end) != 1 || end[0].Totals.Frames != sent || *end[0].Totals.Dropped != 0 || end[0].Findings[0].ID != "packet-loss" {
			r.Fatalf("of %d frames it wrote %+v", sent, lines)
		}
		if first, last := findings[0], findings[len(findings)-1]; first.State != "new" || last.ID != "packet-loss" || last.Count != 2 {
			r.Errorf("the findings are %+v", findings)
		}
	})
}

func TestWatchTrigger(t *testing.T) {
	onBothBuilds(t, func(r *rig) {
		p := r.shell("SLURMD_NODENAME=node7 exec roce-pcap watch -i cap0 --trigger packet-loss --ring 256KiB >lines").await("watching cap0")
		r.sendTransfer(6000, 3000)
		const file = "node7-cap0-packet-loss.pcapng"
		p.ends(0, "packet-loss: saved .* frames to "+file)
		saved := r.watchLines()["saved"]
		if frames := len(r.frames(file)); len(saved) != 1 || saved[0].File != file || saved[0].Frames != frames || frames < 2000 || frames > 4000 {
			r.Errorf("the file has %d frames, and it wrote %+v", frames, saved)
		}
		r.shell("stat -c %a "+file+"; roce-pcap analyze --format json "+file).ends(0, "^600\n", `"losses_before": 1,`, `"capture_dropped": 0`)
		r.shell("tshark -r "+file+" -Y frame.comment -T fields -e frame.comment -e infiniband.aeth.syndrome").ends(0, `packet-loss: .*\t96\n`)
		r.shell("roce-pcap watch -i cap0 --trigger packet-loss -w "+file).ends(2, "already exists")
	})
}

func TestWatchTriggerOnALinkThatFallsSilent(t *testing.T) {
	r := newRig(t, static)
	p := r.shell("exec roce-pcap watch -i cap0 --trigger packet-loss --interval 1h -w out >lines").await("watching cap0")
	sent := r.sendTransfer(20, 10)
	p.ends(0, "saved")
	if got := len(r.frames("out")); got != sent {
		t.Errorf("it saved %d of %d frames", got, sent)
	}
}

func TestWatchOfHealthyTrafficSavesNothing(t *testing.T) {
	r := newRig(t, static)
	p := r.shell("exec roce-pcap watch -i cap0 --trigger packet-loss --interval 10ms --fail-on warning -w out >lines").await("watching cap0")
	r.sendTransfer(5000)
	p.interrupt("no packet-loss was seen, so nothing was saved")
	if _, err := os.Stat(r.path("out")); err == nil || len(r.watchLines()["fault"]) > 0 {
		t.Errorf("it left a file (%v), or found %+v", err, r.watchLines()["fault"])
	}
}

func TestWatchEndsWithItsReaderOrItsLink(t *testing.T) {
	r := newRig(t, static)
	r.shell("roce-pcap watch -i cap0 --interval 10ms | head -1").ends(0, `"type":"status"`)
	r.shell("roce-pcap watch -i cap0 -d 0.2 --format text").ends(0, "no-roce")
	p := r.shell("exec roce-pcap watch -i cap0").await("watching cap0")
	r.sendWrites(9)
	must(t, r.Near.IP("link", "delete", "cap0"))
	p.ends(2, `"type":"end".*"roce_frames":9,`, "the link cap0 has vanished")
}

func TestWatchOnATerminal(t *testing.T) {
	r := newRig(t, static)
	p := r.shell("TERM=xterm NO_COLOR=1 exec script -qec 'roce-pcap watch -i cap0 --interval 50ms -c 1000' /dev/null").await("No RoCE traffic yet")
	sent := r.sendTransfer(100, 50)
	p.await("packet-loss, now")
	r.sendWrites(1000 - sent)
	p.ends(0, `(?s)\x1b\[\?1049h.*Host pairs.*\x1b\[\?25h.*\x1b\[\?1049l.*packet-loss`)
}

func TestWatchAPipe(t *testing.T) {
	r := newRig(t, static)
	p := r.shell("tcpdump -i any -s 128 -U --immediate-mode -B 16384 -c 400 -w - udp port 4791 | roce-pcap watch -i - --trigger packet-loss --after 1h -w out >lines").await("listening on")
	r.sendTransfer(100, 20)
	p.ends(0, "watching standard input", "saved 400 frames")
	r.shell("roce-pcap analyze --format json out").ends(0, `"losses_before": 1,`, `"link_type": 276`)

	p = r.capture("-i cap0 -w healthy")
	r.sendTransfer(100)
	p.interrupt()
	r.shell("roce-pcap watch -i - --fail-on warning <healthy").ends(0, `"level":"clean"`)
	r.shell("{ head -c 20001 healthy; printf %020000d 7; } | roce-pcap watch -i - --fail-on critical").ends(3, "file-truncated")
	r.shell("roce-pcap watch -i - --host 203.0.113.9 <healthy").ends(2, "matches no RoCE frame")
	r.shell("roce-pcap watch -i - -d 0.3 < <(cat healthy; exec sleep 5)").ends(0, `"type":"end"`)
	r.shell("echo text | roce-pcap watch -i -").ends(2, "standard input: not a pcap")
}

func TestWatchServesMetricsOnLoopback(t *testing.T) {
	r := newRig(t, static)
	must(t, r.Near.IP("link", "set", "lo", "up"))
	p := r.shell("exec roce-pcap watch -i cap0 --interval 20ms --listen 9791 >lines").await("watching cap0")
	r.sendTransfer(100, 20)
	r.eventually("the finding in the metrics", func() bool {
		page, _ := r.Near.Command("bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/9791; printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3; cat <&3`).Output()
		return regexp.MustCompile(`(?m)^roce_\w+\{.*"packet-loss".*\} [1-9]`).Match(page)
	})
	r.shell("ss -Hltn").ends(0, `^LISTEN .* 127\.0\.0\.1:9791 .*\n$`)
	r.shell("roce-pcap watch -i cap0 --listen :9791").ends(2, "--listen: .*address already in use")
	p.interrupt("serving http://127.0.0.1:9791/metrics")
}
