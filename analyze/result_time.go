package analyze

// Timing holds what the account of time finds across host pairs.
type Timing struct{}

// ConnectionTime says where a connection's time went.
type ConnectionTime struct{}

// FlowTime says how fast a flow went, and where its time went.
type FlowTime struct{}

// PauseTime says how long a pause held where the link's speed is unknown.
type PauseTime struct{}
