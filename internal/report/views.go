package report

// ViewsPart is what only some views need.
type ViewsPart struct{}
