// Package veth makes a private link for the tests and the benchmark of live
// capture: a veth pair between two network namespaces of its own. It needs
// Linux, root and iproute2, and nothing sent on it reaches any other network.
package veth
