// Package topology finds the capture points inside what was given as one capture.
//
// A point is a place where frames were copied. A [Finder] samples the frames, the same ones wherever
// they were taken, and groups them by each [Trait] in turn. Groups that hold the same transmissions
// are different points. Groups that hold none in common are parts of one view: rotated files, the
// halves of a TAP, or two ports. Copies with nothing to tell them apart stay mirror duplicates,
// unless [Finder.Copies] finds them to be more.
package topology
