package analyze

// timeSum adds up the accounts of a flow's halves. It may be copied.
type timeSum struct{}

func (s *timeSum) add(h *half) {}

// dataSender returns the end of h's connection that sends more data.
func (h *half) dataSender() *half { return h }

// slowness ranks a connection among those without faults, where not all can be kept. More is worse.
func (h *half) slowness() uint64 { return 0 }

// timeRow describes the connection of h, which is its dataSender.
func (h *half) timeRow(start, duration int64) ConnectionTime { return ConnectionTime{} }

// timeRow describes the flow, given its own sum and that of the opposite direction.
func (f *flow) timeRow(sum, reverse *timeSum) FlowTime { return FlowTime{} }

// timePauses completes the rows of flow control.
func (a *Analyzer) timePauses(r *Result) {}

// joinTime works out what spans host pairs. It runs once, on the result of all shards.
func (r *Result) joinTime() {}
