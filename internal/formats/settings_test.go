package formats

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// settingSamples gives, for each sample, some of its settings and how many it has.
var settingSamples = map[string]struct {
	count int
	some  []string
}{
	"mlnx_qos":    {10, []string{"eth2 trust 0 [] dscp", "eth2 dscp-priority 1 [15 14 13 12 11 10 9 8]", "eth2 pfc 0 [3]"}},
	"dcb":         {5, []string{"eth2 pfc 0 [3]", "eth2 dscp-priority 3 [26]", "eth2 dscp-priority 6 [48]", "eth2 global-pause 0 [0]"}},
	"niccli":      {4, []string{"pfc 0 [3]", "dscp-priority 7 [48]", "dscp-priority 3 [26]", "roce-priority 0 [3]"}},
	"sysfs":       {23, []string{"mlx5_0 netdev 0 [] eth2", "mlx5_1 state 0 [] down", "mlx5_0 traffic-class 0 [106]", "mlx5_0 cm-tos 0 [0]", "eth2 cnp-dscp 0 [48]", "eth2 ecn-notify 3 [1]", "eth2 ecn-react 3 [0]"}},
	"environment": {3, []string{"program-tos 0 [106] NCCL_IB_TC", "gid-index 0 [3] NCCL_IB_GID_INDEX", "program-tos 0 [98] UCX_IB_TRAFFIC_CLASS"}},
	"mlxconfig":   {4, []string{"1a:00.0 link-layer 0 [] InfiniBand", "1a:00.0 ecn-firmware 0 [3] current", "1a:00.0 ecn-firmware 0 [] next boot"}},
	"show_gids":   {5, []string{"mlx5_0 gid 1 [2] fe80::ff:fe00:1", "mlx5_0 gid 2 [1] 192.0.2.1", "mlx5_0 netdev 0 [] eth2"}},
	"ibv_devinfo": {3, []string{"mlx5_0 state 0 [] up", "mlx5_0 active-mtu 0 [1024]", "mlx5_0 link-layer 0 [] Ethernet"}},
	"lspci":       {2, []string{"1a:00.0 pcie-width 0 [8 16] downgraded", "1a:00.0 pcie-speed 0 [32000 32000]"}},
	"eos":         {2, []string{"Et1 pfc 0 []", "Et2/1 pfc 0 [3 4]"}},
	"sonic":       {2, []string{"Ethernet0 pfc 0 [3 4]", "Ethernet8 pfc 0 []"}},
	"nvue":        {15, []string{"roce-mode 0 [] lossless", "ecn-classes 0 [0 3]", "pfc 0 [3]", "trust 0 [] pcp,dscp", "dscp-priority 3 [24 25 26 27 28 29 30 31]", "priority-class 6 [6]"}},
}

func settingSample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "..", "testdata", "settings", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// settingsOf parses a text that must hold one host's settings, and no counters.
func settingsOf(t *testing.T, text string) (all []string) {
	t.Helper()
	file, err := Parse("sample", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if len(file.Dumps) > 0 {
		t.Errorf("some lines were taken for counters: %+v", file.Dumps[0].Readings)
	}
	for _, s := range file.Settings {
		if s.Host != file.Settings[0].Host || s.Line == 0 || s.Quote == "" {
			t.Errorf("%+v, in a file of %q", s, file.Settings[0].Host)
		}
		all = append(all, strings.TrimSpace(fmt.Sprint(s.Device, " ", s.Name, " ", s.Key, " ", s.Values, " ", s.Text)))
	}
	return all
}

func TestSettingSamples(t *testing.T) {
	for name, want := range settingSamples {
		t.Run(name, func(t *testing.T) {
			got := settingsOf(t, settingSample(t, name))
			for _, s := range want.some {
				if len(got) != want.count || !strings.Contains("|"+strings.Join(got, "|")+"|", "|"+s+"|") {
					t.Fatalf("want %d settings, %q among them; got %d:\n%s", want.count, s, len(got), strings.Join(got, "\n"))
				}
			}
		})
	}
}

func TestSettingsHoweverSaved(t *testing.T) {
	outputLines := func(change func(string) string) func(string) string {
		return func(text string) string {
			lines := strings.Split(text, "\n")
			for i, l := range lines {
				if _, _, isPrompt := cutPrompt(l); !isPrompt && !strings.HasPrefix(l, "leaf1#") && l != "" {
					lines[i] = change(l)
				}
			}
			return strings.Join(lines, "\n")
		}
	}
	ways := map[string]func(string) string{
		"CRLF":        func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":         func(text string) string { return "\ufeff" + text },
		"mail":        func(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") },
		"tabs":        outputLines(func(l string) string { return strings.Join(strings.Fields(l), "\t") }),
		"one space":   outputLines(squeezed),
		"colour":      outputLines(func(l string) string { return "\x1b[1;32m" + l + "\x1b[0m" }),
		"rank prefix": outputLines(func(l string) string { return "[rank3]: " + l }),
		"pdsh":        outputLines(func(l string) string { return "node7: " + l }),
		"last prompt": func(text string) string { return text + "$ \n" },
	}
	for name := range settingSamples {
		want := settingsOf(t, settingSample(t, name))
		for way, change := range ways {
			if name == "sysfs" && way == "pdsh" {
				continue // "node7: 0", from cma_roce_tos, cannot be told from a counter
			}
			t.Run(name+"/"+way, func(t *testing.T) {
				if diff := cmp.Diff(want, settingsOf(t, change(settingSample(t, name)))); diff != "" {
					t.Errorf("-want +got:\n%s", diff)
				}
			})
		}
	}
}

func TestALoopsOutputsStayApart(t *testing.T) {
	one := "Priority trust state: %s\nPFC configuration:\n enabled 0 0 0 %d 0 0 0 0\n"
	got := settingsOf(t, "$ for i in eth2 eth3; do mlnx_qos -i $i; done\n"+fmt.Sprintf(one+one, "pcp", 0, "dscp", 1))
	want := []string{"trust 0 [] pcp", "pfc 0 []", "output 2 trust 0 [] dscp", "output 2 pfc 0 [3]"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func FuzzSettings(f *testing.F) {
	for name := range settingSamples {
		f.Add(settingSample(f, name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse("fuzz", []byte(text))
		if err != nil {
			return
		}
		for _, s := range file.Settings {
			if s.Name == "" || s.Key < 0 || s.Line < 1 || len(s.Values) > 0 && s.Value() < 0 {
				t.Errorf("%+v", s)
			}
		}
	})
}
