package veth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// Link is a veth pair. Captures run at the Near end.
type Link struct{ Near, Far End }

// End is a netdev in a namespace.
type End struct {
	namespace string
	Netdev    string
}

// New makes a silent link whose near end is called netdev.
func New(netdev string) (*Link, error) {
	prefix := "roce-pcap-" + rand.Text()[:8]
	l := &Link{Near: End{prefix + "-near", netdev}, Far: End{prefix + "-far", "far0"}}
	steps := [][]string{
		{"netns", "add", l.Near.namespace},
		{"netns", "add", l.Far.namespace},
		{"-n", l.Near.namespace, "link", "add", "name", netdev, "type", "veth", "peer", "name", l.Far.Netdev, "netns", l.Far.namespace},
	}
	for _, end := range []End{l.Near, l.Far} {
		steps = append(steps,
			[]string{"netns", "exec", end.namespace, "sh", "-c", "f=/proc/sys/net/ipv6/conf/all/disable_ipv6; [ ! -e $f ] || echo 1 >$f"},
			[]string{"-n", end.namespace, "link", "set", "dev", end.Netdev, "mtu", "9000", "up"})
	}
	for _, step := range steps {
		if err := ip(step...); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

// Close removes the namespaces, and the link with them.
func (l *Link) Close() error {
	return errors.Join(ip("netns", "delete", l.Near.namespace), ip("netns", "delete", l.Far.namespace))
}

func ip(args ...string) error {
	if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %v: %w: %s", args, err, output)
	}
	return nil
}

// IP runs the ip program in the end's namespace.
func (e End) IP(args ...string) error { return ip(append([]string{"-n", e.namespace}, args...)...) }

// Command returns a command that runs in the end's namespace, with mounts of its own. Its process is the program's.
func (e End) Command(argv ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", e.namespace}, argv...)...)
}

// Send puts count frames on the end's netdev. Each has passed every capture by the time that it returns.
func (e End) Send(count int, frame func(i int) []byte) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked, so the thread ends with its namespace
		done <- e.send(count, frame)
	}()
	return <-done
}

func (e End) send(count int, frame func(int) []byte) error {
	namespace, err := os.Open("/var/run/netns/" + e.namespace)
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("enter %s: %w", e.namespace, err)
	}
	netdev, err := net.InterfaceByName(e.Netdev)
	if err != nil {
		return err
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	to := &unix.SockaddrLinklayer{Ifindex: netdev.Index}
	for i := range count {
		if err := unix.Sendto(fd, frame(i), 0, to); err != nil {
			return fmt.Errorf("send frame %d on %s: %w", i, e.Netdev, err)
		}
	}
	return nil
}
