package analyze

// RunOn is Run with that many cores and shards.
var RunOn = run
