package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/roce-pcap/roce-pcap/internal/rules"
)

// profiles are the usual designs of a RoCE fabric's classes. They are named for what
// they expect, since vendors' defaults differ between products and releases.
func profiles() map[string]rules.Expect {
	return map[string]rules.Expect{
		"dscp26": {DSCP: []int{26}, PCP: []int{3}, CNPDSCP: []int{48}, ECT: true},
		"dscp24": {DSCP: []int{24}, PCP: []int{3}, CNPDSCP: []int{48}, ECT: true},
		"pcp3":   {PCP: []int{3}, ECT: true},
		"lossy":  {ECT: true},
	}
}

// expectFlags say how the fabric is meant to be set up.
type expectFlags struct {
	given, profile rules.Expect
}

func (e *expectFlags) add(flags *pflag.FlagSet) {
	flags.Var(listValue(&e.given.DSCP, parseDSCP), "expect-dscp", "data and ACKs should carry DSCP `N`; a list is allowed")
	flags.Var(listValue(&e.given.PCP, parsePCP), "expect-pcp", "they should use priority `N`, and PFC pause no other; a list is allowed")
	flags.Var(listValue(&e.given.CNPDSCP, parseDSCP), "expect-cnp-dscp", "CNPs should carry DSCP `N`")
	flags.BoolVar(&e.given.ECT, "expect-ect", false, "data should be ECN-capable")
	flags.Var(singleValue(&e.profile, parseProfile), "profile",
		"expect the design `NAME`: dscp26 or dscp24 (with priority 3, CNPs at 48, ECT), pcp3 (with ECT) or lossy (ECT alone)")
	flags.Var(singleValue(&e.given.StormAfter, parsePositive), "storm-after",
		fmt.Sprintf("an unbroken pause of `TIME` is a storm (default %v)", rules.DefaultStormAfter))
}

// expect returns the profile, overridden by the single flags.
func (e *expectFlags) expect() rules.Expect {
	x := e.given
	or := func(given, usual []int) []int {
		if given == nil {
			return usual
		}
		return given
	}
	x.DSCP, x.PCP, x.CNPDSCP = or(x.DSCP, e.profile.DSCP), or(x.PCP, e.profile.PCP), or(x.CNPDSCP, e.profile.CNPDSCP)
	x.ECT = x.ECT || e.profile.ECT
	return x
}

func parseProfile(name string) (rules.Expect, error) {
	expect, known := profiles()[name]
	if !known {
		return expect, fmt.Errorf("want one of %s", strings.Join(slices.Sorted(maps.Keys(profiles())), ", "))
	}
	return expect, nil
}

func parseDSCP(s string) (int, error) {
	n, err := strconv.ParseUint(s, 10, 8)
	switch {
	case err != nil:
		return 0, fmt.Errorf("want a DSCP from 0 to 63")
	case n > 63:
		return 0, fmt.Errorf("a DSCP is at most 63; if %d is the ToS byte, the DSCP is %d", n, n>>2)
	}
	return int(n), nil
}

func parsePCP(s string) (int, error) {
	n, err := strconv.ParseUint(s, 10, 3)
	if err != nil {
		return 0, fmt.Errorf("want a priority from 0 to 7")
	}
	return int(n), nil
}
