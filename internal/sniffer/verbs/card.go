//go:build linux && (amd64 || arm64)

package verbs

import (
	"cmp"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// card is an open RDMA device, with what outlasts any one ring.
type card struct {
	*library
	name                 string
	port                 int
	context, pd, channel uintptr
	attr                 deviceAttr
	// isMLX5 says that libmlx5 drives it, and will show where a completion queue lies.
	isMLX5 bool
}

func openCard(l *library, name string, port int) (_ *card, err error) {
	c := &card{library: l, name: name, port: port}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	opened := error(sniffer.NotListed(name))
	err = l.eachDevice(func(listed string, device uintptr) {
		if listed == name {
			c.context, opened = l.create("ibv_open_device", device)
		}
	})
	if err := cmp.Or(err, opened); err != nil {
		return nil, err
	}
	context := (*ibvContext)(pointer(c.context))
	l.bindInline(context)
	c.isMLX5 = l.bind("libmlx5.so.1", "mlx5dv_is_supported", "mlx5dv_init_obj") == nil && byte(call(l.functions["mlx5dv_is_supported"], context.device)) != 0

	if l.do("ibv_query_device_ex", c.context, 0, uintptr(unsafe.Pointer(&c.attr)), unsafe.Sizeof(c.attr)) != nil {
		c.attr = deviceAttr{}
		if err := l.do("ibv_query_device", c.context, uintptr(unsafe.Pointer(&c.attr))); err != nil {
			return nil, err
		}
	}
	if c.pd, err = l.create("ibv_alloc_pd", c.context); err != nil {
		return nil, err
	}
	if c.channel, err = l.create("ibv_create_comp_channel", c.context); err != nil {
		return nil, err
	}
	return c, unix.SetNonblock(int(c.channelFD()), true)
}

func (c *card) channelFD() int32 { return (*compChannel)(pointer(c.channel)).fd }

// openClock returns the card's clock, set against system time.
func (c *card) openClock() (*clock, error) {
	if c.attr.clockKHz == 0 || c.attr.timestampMask == 0 {
		return nil, errors.New("the card stamps no completions")
	}
	return newClock(c.attr.clockKHz, c.attr.timestampMask, func() (uint64, error) {
		values := clockValues{mask: valuesRawClock}
		err := c.do("ibv_query_rt_values_ex", c.context, uintptr(unsafe.Pointer(&values)))
		if err == nil && values.mask&valuesRawClock == 0 {
			err = &verbError{"ibv_query_rt_values_ex", unix.EOPNOTSUPP}
		}
		return values.seconds*1e9 + values.nanoseconds, err // providers put the ticks in a timespec
	})
}

func (c *card) close() {
	c.release("ibv_dealloc_pd", &c.pd)
	c.release("ibv_destroy_comp_channel", &c.channel)
	c.release("ibv_close_device", &c.context)
}
