//go:build linux && (amd64 || arm64)

package verbs

import (
	"cmp"
	"fmt"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/roce-pcap/roce-pcap/internal/sniffer"
)

// library is libibverbs. It belongs to the thread that loaded it, whose errno it reads.
type library struct {
	functions map[string]uintptr
	errno     *int32
}

// loadLibrary names libraries by soname alone. For a program with capabilities,
// glibc's loader then looks only where the administrator says.
func loadLibrary() (*library, error) {
	libc := func(name string) uintptr {
		function, _ := purego.Dlsym(purego.RTLD_DEFAULT, name) // glibc is there, or nothing would have started
		return function
	}
	const atSecure = 23
	if call(libc("getauxval"), atSecure) != 0 {
		// libibverbs loads whatever RDMAV_DRIVERS names unless the user IDs differ, and with capabilities they do not.
		call(libc("clearenv"))
	}
	l := &library{functions: map[string]uintptr{}, errno: (*int32)(pointer(call(libc("__errno_location"))))}
	err := l.bind("libibverbs.so.1",
		"ibv_get_device_list", "ibv_free_device_list", "ibv_get_device_name", "ibv_open_device", "ibv_close_device",
		"ibv_query_device", "ibv_alloc_pd", "ibv_dealloc_pd", "ibv_create_comp_channel", "ibv_destroy_comp_channel",
		"ibv_reg_mr", "ibv_dereg_mr", "ibv_create_cq", "ibv_destroy_cq", "ibv_get_cq_event", "ibv_ack_cq_events",
		"ibv_create_qp", "ibv_modify_qp", "ibv_destroy_qp")
	if err != nil {
		return nil, &sniffer.Fault{Reason: "libibverbs cannot be loaded (" + err.Error() + ")", Fix: sniffer.InstallVerbs}
	}
	return l, nil
}

func (l *library) bind(soname string, names ...string) error {
	handle, err := purego.Dlopen(soname, purego.RTLD_NOW)
	for _, name := range names {
		if err == nil {
			l.functions[name], err = purego.Dlsym(handle, name)
		}
	}
	return err
}

// pointer takes an address of C's for what it is.
func pointer(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

//go:uintptrescapes
func call(function uintptr, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(function, args...)
	return result
}

// verbError is a verb's refusal.
type verbError struct {
	verb  string
	errno syscall.Errno
}

func (e *verbError) Error() string { return fmt.Sprintf("%s: %v", e.verb, e.errno) }
func (e *verbError) Unwrap() error { return e.errno }

// create calls a verb that returns an object, or else sets errno.
//
//go:uintptrescapes
func (l *library) create(verb string, args ...uintptr) (uintptr, error) {
	if l.functions[verb] == 0 {
		return 0, &verbError{verb, unix.EOPNOTSUPP}
	}
	*l.errno = 0
	if object := call(l.functions[verb], args...); object != 0 {
		return object, nil
	}
	return 0, &verbError{verb, cmp.Or(syscall.Errno(*l.errno), unix.EIO)}
}

// do calls a verb that returns 0 or an error's number.
//
//go:uintptrescapes
func (l *library) do(verb string, args ...uintptr) error {
	if l.functions[verb] == 0 {
		return &verbError{verb, unix.EOPNOTSUPP}
	}
	if status := int32(call(l.functions[verb], args...)); status != 0 {
		return &verbError{verb, syscall.Errno(max(status, -status))}
	}
	return nil
}

// release destroys an object, if it was made. What it fails to, the kernel does when the process ends.
func (l *library) release(verb string, object *uintptr) {
	if *object != 0 {
		_ = l.do(verb, *object)
		*object = 0
	}
}

// eachDevice visits the devices that have a provider.
func (l *library) eachDevice(visit func(name string, device uintptr)) error {
	var count int32
	list, err := l.create("ibv_get_device_list", uintptr(unsafe.Pointer(&count)))
	if err != nil {
		return err
	}
	defer l.release("ibv_free_device_list", &list)
	for _, device := range unsafe.Slice((*uintptr)(pointer(list)), count) {
		visit(unix.BytePtrToString((*byte)(pointer(call(l.functions["ibv_get_device_name"], device)))), device)
	}
	return nil
}

// bindInline adds the verbs that the header defines inline, as calls through an open device's tables.
func (l *library) bindInline(c *ibvContext) {
	var v verbsContext
	for verb, offset := range map[string]uintptr{
		"ibv_alloc_null_mr": unsafe.Offsetof(v.allocNullMR), "ibv_query_rt_values_ex": unsafe.Offsetof(v.queryRTValues),
		"ibv_create_cq_ex": unsafe.Offsetof(v.createCQEx), "ibv_query_device_ex": unsafe.Offsetof(v.queryDeviceEx),
		"ibv_create_flow": unsafe.Offsetof(v.createFlow), "ibv_destroy_flow": unsafe.Offsetof(v.destroyFlow),
	} {
		l.functions[verb] = c.extension(offset)
	}
	l.functions["ibv_poll_cq"], l.functions["ibv_req_notify_cq"], l.functions["ibv_post_recv"] = c.pollCQ, c.reqNotifyCQ, c.postRecv
}
