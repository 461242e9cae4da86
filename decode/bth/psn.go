package bth

// PSN is a 24-bit packet sequence number. It wraps, so use its methods and
// never the integer operators to order or advance one.
type PSN uint32

const psnMask = 1<<24 - 1

// Add returns the PSN n places after p, or before it if n is negative.
func (p PSN) Add(n int) PSN { return (p + PSN(n)) & psnMask }

// Sub returns how far p lies ahead of q, in [-2^23, 2^23).
func (p PSN) Sub(q PSN) int { return int(int32(p-q) << 8 >> 8) }

// Before reports whether p comes before q.
func (p PSN) Before(q PSN) bool { return p.Sub(q) < 0 }

// After reports whether p comes after q.
func (p PSN) After(q PSN) bool { return p.Sub(q) > 0 }
