// Package nldev asks Linux's RDMA netlink for a port's hardware counters, and binds queue pairs to sets of their own.
package nldev
