// Package compare follows each transmission across two or more capture points
// whose clocks need not agree.
//
// It reads every point twice. The first pass analyses each point alone and
// keeps a sample of packet identities, the same at every point. The samples tie
// the clocks together and tell which way each flow runs. The second pass merges
// the points by corrected time and pairs the sightings, holding only those that
// still wait for a partner.
package compare
