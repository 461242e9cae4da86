package collect

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseHosts(t *testing.T) {
	for list, want := range map[string]string{
		"gpu1, root@gpu-2.example": "[{gpu1 gpu1 []} {root@gpu-2.example gpu-2.example []}]",
		"a/mlx5_0,b,a/mlx5_1:2":    "[{a a [mlx5_0 mlx5_1:2]} {b b []}]",
		"::1,fe80::1%eth0/rxe0":    "[{::1 ::1 []} {fe80::1%eth0 fe80::1%eth0 [rxe0]}]",
		"a,root@a":                 "named twice",
		"a,,b":                     "is not HOST",
		"-v":                       "is not HOST",
		"root@-v":                  "is not HOST",
		"a b":                      "is not HOST",
		"a;b":                      "is not HOST",
		"$(a)":                     "is not HOST",
		"gpu[1-2]":                 "is not HOST",
	} {
		hosts, err := ParseHosts(strings.Split(list, ","))
		if got := fmt.Sprint(hosts, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", list, got, want)
		}
	}
}

func FuzzParseHosts(f *testing.F) {
	f.Add("root@gpu1/mlx5_0,gpu2")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, _ := ParseHosts(strings.Split(list, ","))
		for _, h := range hosts {
			if h.Login[0] == '-' || h.Name[0] == '-' || strings.ContainsAny(h.Login, " \t\n'\"`$;&|<>(){}*?\\") {
				t.Errorf("%q gives the login %q", list, h.Login)
			}
		}
	})
}
