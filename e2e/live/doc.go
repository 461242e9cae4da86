// Package live tests live capture end to end: on veth pairs under the build
// tag root, and on Soft-RoCE guests under the build tag lab.
package live
