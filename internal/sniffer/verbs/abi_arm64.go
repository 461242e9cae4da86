//go:build linux

package verbs

// mutexSize is that of a pthread_mutex_t in glibc.
const mutexSize = 48
