// A stand-in for libibverbs and libmlx5, with one device, mlx5_0. While a sniffer
// flow exists it replays frames, at their own pace, into the posted receives. It
// aborts on any use that a card would refuse or suffer from. Settings:
//
//   FAKE_FRAMES    the frames, as WriteFrames stores them
//   FAKE_REPEAT    play them this many times, FAKE_PERIOD nanoseconds apart, as a
//                  benchmark's card: it waits for receives, and leaves alone a slot
//                  that already holds the frame, since DMA costs the host no CPU
//   FAKE_LACK      features to leave out: extensions null_mr cq_ex clock rt_values mlx5dv sge
//   FAKE_FAIL      a verb that fails with FAKE_ERRNO, after FAKE_AFTER good calls
//   FAKE_QUIRK     null_mr: receives into it fail; stamps: they are on another clock;
//                  layout: completion entries differ; flush: the queue dies after the frames
//   FAKE_MAX_WR    the deepest ring; FAKE_LOCKED, the bytes that may be registered
//   FAKE_COUNTER   the out_of_buffer file, raised by overruns and by RNR NAKs
//   FAKE_LOG       gets the name of each verb that makes or destroys something, and "played"
//   FAKE_DRAINED   if set, the log also gets "drained" once the sniffer has taken all that was played
#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#undef ibv_reg_mr

enum { REGION_KEY = 0x1234, NULL_KEY = 0x700, QP_NUMBER = 0x99, CLOCK_KHZ = 500000 };
// The clock has 48 bits, and wraps 10 ms after the device is opened.
static const uint64_t CLOCK_MASK = (1ULL << 48) - 1, FIRST_TICK = (1ULL << 48) - 5000000;

#define require(holds) do { if (!(holds)) { fprintf(stderr, "fake verbs: misuse: %s\n", #holds); abort(); } } while (0)

struct frame { uint64_t time; uint32_t length, stored; uint8_t data[]; };
struct slot { uint64_t id; uint8_t *address; uint32_t room, discard; const struct frame *holds; };

static struct ibv_device device = {.name = "mlx5_0"};
static struct verbs_context verbs;
static struct ibv_pd pd;
static struct ibv_comp_channel channel;
static struct ibv_mr region, null_region;
static struct ibv_cq_ex cq;
static struct ibv_qp qp;
static struct ibv_flow flow;

static struct slot *slots;
static struct mlx5_cqe64 *entries, *current;
static uint32_t depth, entry_count, scatter;
static uint64_t posted, filled, polled, opened, started, overruns;
static const uint8_t *frames, *frames_end, *next;
static long repeat, round_number, period;
static int broken, unacknowledged, played, bad_null, bad_stamps, bad_layout;

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }
static int listed(const char *name, const char *word) { return getenv(name) && strstr(getenv(name), word); }
static int lacks(const char *feature) { return listed("FAKE_LACK", feature); }

static void note(const char *word) {
	FILE *log = getenv("FAKE_LOG") ? fopen(getenv("FAKE_LOG"), "a") : NULL;
	if (log) { fprintf(log, "%s\n", word); fclose(log); }
}

// fails returns the error that the verb is to give, and sets errno to it.
static int fails(const char *verb) {
	static const char *chosen;
	static long calls;
	if (!chosen) chosen = getenv("FAKE_FAIL") ? getenv("FAKE_FAIL") : "";
	if (strcmp(chosen, verb) || calls++ < setting("FAKE_AFTER", 0)) return 0;
	return errno = setting("FAKE_ERRNO", EIO);
}

static int makes(const char *verb) {
	if (fails(verb)) return 0;
	note(verb);
	return 1;
}

static uint64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_REALTIME, &t);
	return t.tv_sec * 1000000000ULL + t.tv_nsec;
}

static uint64_t ticks(uint64_t time) { return (FIRST_TICK + (time - opened) / (1000000 / CLOCK_KHZ)) & CLOCK_MASK; }
static uint64_t due(void) { return started + round_number * period + ((const struct frame *)next)->time; }

static void raise_counter(uint64_t by) {
	FILE *file = by && getenv("FAKE_COUNTER") ? fopen(getenv("FAKE_COUNTER"), "r+") : NULL;
	unsigned long value;
	if (file && fscanf(file, "%lu", &value) == 1) {
		rewind(file);
		fprintf(file, "%-10lu\n", (value + by) & 0xffffffff);
	}
	if (file) fclose(file);
}

static void complete(enum ibv_wc_status status, uint32_t length, uint64_t time) {
	struct mlx5_cqe64 *entry = &entries[filled++ & (entry_count - 1)];
	entry->signature = status;
	entry->imm_inval_pkey = length;
	entry->byte_cnt = bad_layout ? 0 : htobe32(length);
	entry->timestamp = htobe64(ticks(time) ^ (bad_stamps ? 1ULL << 45 : 0));
	broken |= status != IBV_WC_SUCCESS;
}

static void deliver(const struct frame *f) {
	struct slot *slot = &slots[filled & (depth - 1)];
	if (f->length > slot->room + slot->discard) return complete(IBV_WC_LOC_LEN_ERR, 0, 0);
	if (f->length > slot->room && bad_null) return complete(IBV_WC_LOC_PROT_ERR, 0, 0);
	if (!repeat || slot->holds != f) {
		memset(slot->address, 0xee, f->length < slot->room ? f->length : slot->room);
		memcpy(slot->address, f->data, f->stored < slot->room ? f->stored : slot->room);
		slot->holds = f;
	}
	complete(IBV_WC_SUCCESS, f->length, due());
}

static int is_rnr_nak(const struct frame *f) {
	return f->stored > 54 && f->data[12] == 8 && f->data[23] == 17 && f->data[42] == 0x11 && (f->data[54] & 0xe0) == 0x20;
}

// play does what the card would have done since the last call.
static void play(void) {
	uint64_t raised = 0;
	for (uint64_t time = now(); flow.context && !broken && next < frames_end && due() <= time;) {
		const struct frame *f = (const struct frame *)next;
		if (filled < posted) deliver(f);
		else if (repeat) break;
		else raised++, overruns++;
		raised += is_rnr_nak(f);
		next += sizeof *f + (f->stored + 7) / 8 * 8;
		if (next == frames_end && ++round_number < repeat) next = frames;
	}
	raise_counter(raised);
	if (flow.context && next == frames_end && !played++) {
		char text[40];
		snprintf(text, sizeof text, "played, overruns %lu", overruns);
		note(text);
		broken |= listed("FAKE_QUIRK", "flush");
	}
	while (broken && filled < posted) complete(IBV_WC_WR_FLUSH_ERR, 0, 0);
}

static int poll_cq(struct ibv_cq *queue, int most, struct ibv_wc *wc) {
	require(queue == ibv_cq_ex_to_cq(&cq) && cq.context);
	if (fails("poll_cq")) return -1;
	play();
	int n = 0;
	for (; n < most && polled < filled; n++, polled++) {
		struct mlx5_cqe64 *entry = &entries[polled & (entry_count - 1)];
		wc[n] = (struct ibv_wc){.wr_id = slots[polled & (depth - 1)].id, .status = entry->signature, .opcode = IBV_WC_RECV, .byte_len = entry->imm_inval_pkey};
	}
	return n;
}

static int next_poll(struct ibv_cq_ex *queue) {
	if (polled == filled) return ENOENT;
	current = &entries[polled & (entry_count - 1)];
	queue->wr_id = slots[polled++ & (depth - 1)].id;
	queue->status = current->signature;
	return 0;
}

static int start_poll(struct ibv_cq_ex *queue, struct ibv_poll_cq_attr *attr) {
	require(!current && !attr->comp_mask);
	if (fails("start_poll")) return errno;
	play();
	return next_poll(queue);
}

static void end_poll(struct ibv_cq_ex *queue) { require(current); current = NULL; }
static uint32_t read_byte_len(struct ibv_cq_ex *queue) { return current->imm_inval_pkey; }
static uint64_t read_timestamp(struct ibv_cq_ex *queue) { return be64toh(current->timestamp); }

// The channel is a timer, set for the next frame.
static int req_notify_cq(struct ibv_cq *queue, int solicited_only) {
	require(!solicited_only && flow.context);
	if (fails("req_notify_cq")) return errno;
	static int drained;
	if (played && polled == filled && !drained++ && getenv("FAKE_DRAINED")) note("drained");
	uint64_t at = next < frames_end ? due() : 0;
	return timerfd_settime(channel.fd, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = {at / 1000000000, at % 1000000000}}, NULL);
}

int ibv_get_cq_event(struct ibv_comp_channel *from, struct ibv_cq **queue, void **context) {
	uint64_t expiries;
	if (fails("get_cq_event") || read(from->fd, &expiries, sizeof expiries) < 0) return -1;
	*queue = ibv_cq_ex_to_cq(&cq), *context = NULL, unacknowledged++;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *queue, unsigned int count) { unacknowledged -= count; }

static int post_recv(struct ibv_qp *to, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad) {
	require(to == &qp && qp.state != IBV_QPS_RESET);
	if (fails("post_recv")) return *bad = wr, errno;
	for (; wr; wr = wr->next) {
		struct ibv_sge *entry = wr->sg_list;
		require(posted - polled < depth && wr->num_sge >= 1 && wr->num_sge <= scatter && entry->lkey == REGION_KEY);
		require(entry->addr >= (uintptr_t)region.addr && entry->addr + entry->length <= (uintptr_t)region.addr + region.length);
		require(wr->num_sge == 1 || (entry[1].lkey == NULL_KEY && null_region.context));
		struct slot *slot = &slots[posted++ & (depth - 1)];
		*slot = (struct slot){wr->wr_id, (uint8_t *)entry->addr, entry->length, wr->num_sge > 1 ? entry[1].length : 0,
			slot->address == (uint8_t *)entry->addr ? slot->holds : NULL};
	}
	return 0;
}

static struct ibv_flow *create_flow(struct ibv_qp *to, struct ibv_flow_attr *attr) {
	require(to == &qp && qp.state == IBV_QPS_RTR && !flow.context && posted - polled == depth);
	require(attr->type == IBV_FLOW_ATTR_SNIFFER && attr->size == sizeof *attr && attr->port == 1 && !attr->num_of_specs && !attr->flags && !attr->comp_mask);
	if (!makes("create_flow")) return NULL;
	if (next == frames) started = now();
	flow.context = &verbs.context;
	return &flow;
}

static int destroy_flow(struct ibv_flow *which) {
	require(which == &flow && flow.context);
	note("destroy_flow");
	flow.context = NULL;
	return 0;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *domain, struct ibv_qp_init_attr *attr) {
	require(domain == &pd && !qp.context && attr->qp_type == IBV_QPT_RAW_PACKET && attr->recv_cq == ibv_cq_ex_to_cq(&cq) && attr->send_cq && !attr->srq);
	require(attr->cap.max_recv_wr <= cq.cqe && attr->cap.max_recv_wr <= setting("FAKE_MAX_WR", 32768) && attr->cap.max_recv_sge <= (lacks("sge") ? 1 : 30));
	if (!makes("create_qp")) return NULL;
	depth = attr->cap.max_recv_wr, scatter = attr->cap.max_recv_sge, posted = filled = polled = broken = 0;
	require(!(depth & (depth - 1)));
	slots = calloc(depth, sizeof *slots);
	qp = (struct ibv_qp){.context = &verbs.context, .qp_num = QP_NUMBER};
	return &qp;
}

int ibv_modify_qp(struct ibv_qp *which, struct ibv_qp_attr *attr, int mask) {
	if (qp.state == IBV_QPS_RESET) require(attr->qp_state == IBV_QPS_INIT && mask == (IBV_QP_STATE | IBV_QP_PORT) && attr->port_num == 1);
	else require(attr->qp_state == IBV_QPS_RTR && mask == IBV_QP_STATE);
	if (fails("modify_qp")) return errno;
	qp.state = attr->qp_state;
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *which) {
	require(which == &qp && qp.context && !flow.context);
	note("destroy_qp");
	free(slots);
	qp.context = NULL;
	return 0;
}

static struct ibv_cq_ex *new_cq(const char *verb, uint32_t size, struct ibv_comp_channel *events) {
	require(!cq.context && events == &channel);
	if (!makes(verb)) return NULL;
	for (entry_count = 1; entry_count <= size;) entry_count *= 2;
	entries = mmap(NULL, entry_count * sizeof *entries, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	cq = (struct ibv_cq_ex){.context = &verbs.context, .cqe = entry_count - 1};
	return &cq;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *own, struct ibv_comp_channel *events, int vector) {
	return (struct ibv_cq *)new_cq("create_cq", size, events);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr) {
	require(attr->wc_flags == (IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) && !attr->comp_mask && !lacks("clock"));
	if (!new_cq("create_cq_ex", attr->cqe, attr->channel)) return NULL;
	cq.start_poll = start_poll, cq.next_poll = next_poll, cq.end_poll = end_poll;
	cq.read_byte_len = read_byte_len, cq.read_completion_ts = read_timestamp;
	return &cq;
}

int ibv_destroy_cq(struct ibv_cq *which) {
	require(cq.context && !qp.context && !unacknowledged);
	note("destroy_cq");
	munmap(entries, entry_count * sizeof *entries);
	cq.context = NULL;
	return 0;
}

bool mlx5dv_is_supported(struct ibv_device *which) { return which == &device && !lacks("mlx5dv"); }

int mlx5dv_init_obj(struct mlx5dv_obj *object, uint64_t kinds) {
	require(kinds == MLX5DV_OBJ_CQ && object->cq.in == ibv_cq_ex_to_cq(&cq) && !object->cq.out->comp_mask && !lacks("mlx5dv"));
	if (fails("init_obj")) return errno;
	*object->cq.out = (struct mlx5dv_cq){.buf = entries, .cqe_cnt = entry_count, .cqe_size = sizeof *entries};
	return 0;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *domain, void *address, size_t length, int access) {
	require(domain == &pd && !region.context && access == IBV_ACCESS_LOCAL_WRITE);
	if (length > setting("FAKE_LOCKED", 1L << 40)) return errno = ENOMEM, NULL;
	if (!makes("reg_mr")) return NULL;
	memset(address, 0, length); // as pinning does, this brings the pages in
	region = (struct ibv_mr){.context = &verbs.context, .addr = address, .length = length, .lkey = REGION_KEY};
	return &region;
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *domain) {
	require(domain == &pd && !null_region.context);
	if (!makes("alloc_null_mr")) return NULL;
	null_region = (struct ibv_mr){.context = &verbs.context, .length = SIZE_MAX, .lkey = NULL_KEY};
	return &null_region;
}

int ibv_dereg_mr(struct ibv_mr *which) {
	require(which->context && !cq.context);
	note("dereg_mr");
	which->context = NULL;
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context) { return makes("alloc_pd") ? pd.context = context, &pd : NULL; }

int ibv_dealloc_pd(struct ibv_pd *which) {
	require(pd.context && !region.context && !null_region.context && !qp.context);
	note("dealloc_pd");
	pd.context = NULL;
	return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context) {
	if (!makes("create_comp_channel")) return NULL;
	channel = (struct ibv_comp_channel){.context = context, .fd = timerfd_create(CLOCK_REALTIME, 0)};
	return &channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *which) {
	require(channel.context && !cq.context);
	note("destroy_comp_channel");
	channel.context = NULL;
	return close(channel.fd);
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr) {
	*attr = (struct ibv_device_attr){.max_qp_wr = setting("FAKE_MAX_WR", 32768), .max_sge = lacks("sge") ? 1 : 30, .max_cqe = 4194303};
	return fails("query_device");
}

static int query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input, struct ibv_device_attr_ex *attr, size_t size) {
	require(!input && size >= offsetof(struct ibv_device_attr_ex, device_cap_flags_ex));
	if (fails("query_device_ex")) return errno;
	memset(attr, 0, size);
	if (!lacks("clock")) attr->hca_core_clock = CLOCK_KHZ, attr->completion_timestamp_mask = CLOCK_MASK;
	return ibv_query_device(context, &attr->orig_attr);
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values) {
	require(values->comp_mask == IBV_VALUES_MASK_RAW_CLOCK);
	values->raw_clock = (struct timespec){.tv_nsec = ticks(now())};
	return fails("query_rt_values");
}

static void load_frames(void) {
	struct stat info;
	int fd = getenv("FAKE_FRAMES") ? open(getenv("FAKE_FRAMES"), O_RDONLY) : -1;
	if (fd < 0 || fstat(fd, &info)) return;
	next = frames = mmap(NULL, info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	frames_end = frames + info.st_size;
	close(fd);
}

struct ibv_context *ibv_open_device(struct ibv_device *which) {
	require(which == &device);
	if (!makes("open_device")) return NULL;
	load_frames();
	opened = now(), repeat = setting("FAKE_REPEAT", 0), period = setting("FAKE_PERIOD", 0);
	bad_null = listed("FAKE_QUIRK", "null_mr"), bad_stamps = listed("FAKE_QUIRK", "stamps"), bad_layout = listed("FAKE_QUIRK", "layout");
	verbs = (struct verbs_context){
		.alloc_null_mr = alloc_null_mr, .create_cq_ex = lacks("cq_ex") ? NULL : create_cq_ex,
		.query_rt_values = lacks("rt_values") ? NULL : query_rt_values, .query_device_ex = query_device_ex,
		.ibv_create_flow = create_flow, .ibv_destroy_flow = destroy_flow,
		// An older library has a shorter table, and whatever lies before it is no function.
		.sz = sizeof verbs - (lacks("null_mr") ? offsetof(struct verbs_context, read_counters) : 0),
		.context = {.device = which, .ops = {.poll_cq = poll_cq, .req_notify_cq = req_notify_cq, .post_recv = post_recv},
			.abi_compat = lacks("extensions") ? NULL : __VERBS_ABI_IS_EXTENDED},
	};
	return &verbs.context;
}

int ibv_close_device(struct ibv_context *context) {
	require(!pd.context && !channel.context);
	note("close_device");
	return 0;
}

struct ibv_device **ibv_get_device_list(int *count) {
	static struct ibv_device *list[] = {&device, NULL};
	*count = 1;
	return fails("get_device_list") ? NULL : list;
}

void ibv_free_device_list(struct ibv_device **list) {}
const char *ibv_get_device_name(struct ibv_device *which) { return which->name; }
