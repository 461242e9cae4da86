package main

import (
	"os"
	"runtime"
	"runtime/debug"
)

// firstGrowth is the collector's GOGC until it has run once. It lets the heap reach about 25 MB.
const firstGrowth = 500

// delayFirstCollection spares most analyses any garbage collection. However small the heap is, each
// scans 5 MB of globals, half of them gopacket's tables, on a core that the analysis needs.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(firstGrowth)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
