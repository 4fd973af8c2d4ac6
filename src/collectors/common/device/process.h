/* The state that the reader's files share: one process's use of one device API. */
#ifndef KYMOPROF_COLLECTORS_COMMON_DEVICE_PROCESS_H
#define KYMOPROF_COLLECTORS_COMMON_DEVICE_PROCESS_H

#include "base/name_cache.h"
#include "collectors/common/device/reader.h"
#include "record/rings/clock.h"

enum {
    MAX_OPEN_CALLS = 32,
    MAX_PROCESS_DEVICES = 256,
    REMEMBERED_OPENINGS = 64,
    STREAM_SLOTS = 64,
    MAX_WAITING_PAUSES = 1024,
};

struct device_reader {
    struct agent_reader agent;
    const struct device_api_facts *api;
    uint32_t api_names[APIS_PER_COLLECTOR], work_names[WORK_KIND_COUNT],
        wait_names[WAIT_KIND_COUNT];
    uint32_t memory_names[HOST_MEMORY_COUNT];
    bool has_records;
    struct name_cache names; /* from each mangled name to the id of the readable one */
};

struct open_call {
    int64_t start_ns, correlation;
    int64_t key; /* the key of its row, if that was written as unfinished; or 0 */
    uint32_t api, name;
    bool in_window;
};

struct device_thread {
    struct agent_thread agent;
    /* Calls can nest, as a driver may run the program's callbacks during a call. */
    struct open_call open[MAX_OPEN_CALLS];
    size_t depth;
    int64_t last_start_ns, last_end_ns; /* of the call that ended last */
};

/* A record, checked and copied out of its ring. */
struct device_event {
    enum device_record_kind kind;
    enum device_api api;
    int64_t time_ns;
    uint32_t name;
    union wire_payload as;
};

struct memory_level {
    int64_t bytes, changed_ns, written_bytes, written_ns;
};

struct process_device {
    bool is_known, has_offset;
    int64_t number;    /* the device's number in the report */
    int64_t offset_ns; /* from the device's clock to ours */
    struct memory_level memory;
};

struct device_process {
    struct agent_process agent;
    struct device_reader *reader; /* NULL until the process sends a record of this API */
    uint64_t notes;
    bool is_working, is_capturing;

    struct process_device devices[MAX_PROCESS_DEVICES];
    ARRAY(struct device_event) waiting; /* events whose RECORD_DEVICE has not come yet */

    /* calls.c */
    struct map thread_keys; /* by the tid that the process itself sees */
    struct map announced_calls;
    uint64_t latest_correlation;
    struct opening {
        /* The first and last correlation id of the calls in one opening of the capture window. */
        int64_t opened_ns, first, last;
    } openings[REMEMBERED_OPENINGS];
    size_t opening_count;

    /* launches.c */
    struct map launches; /* by correlation id */
    int64_t launches_since_ns;
    struct stream_end {
        int64_t stream, device_ns, host_ns;
    } stream_ends[STREAM_SLOTS];

    /* memory.c */
    ARRAY(struct wire_memory) memory_changes;
    struct map allocations; /* from address to size, with the device in the upper bits */
    struct memory_level pinned;

    /* pauses.c */
    struct process_pauses {
        ARRAY(struct wire_pause) waiting; /* not yet fully written; sorted by start */
        int64_t written_ns, counted_start_ns;
        bool is_paused; /* the last value written to the counter `paused` */
    } pauses;

    int64_t unwatched_since_ns; /* calls that were open at this time get no record of their end */
    uint64_t backlog_serial;
    int64_t held_since_ns;
};

static inline int64_t value_of_wire(int64_t value)
{
    return value == WIRE_UNKNOWN ? VALUE_NULL : value;
}

static inline int64_t device_number_of(const struct device_process *process, int32_t device)
{
    return device == WIRE_UNKNOWN ? VALUE_NULL : process->devices[device].number;
}

static inline bool is_in_window(const struct device_process *process, int64_t time_ns)
{
    return window_opening_before(&process->reader->agent.recording->window, time_ns) != 0;
}

/* calls.c */
void calls_begin(struct device_process *process, struct device_thread *thread,
                 const struct device_event *event);
/* Remembers the thread's key now, as its calls may arrive after the thread has left /proc. */
bool calls_open_thread(void *state);
/* Writes the thread's open calls as unfinished, if they began before `before_ns`. */
void calls_announce(struct device_thread *thread, int64_t before_ns);
void calls_end(struct device_process *process, struct device_thread *thread, int64_t time_ns);
void calls_add_finished(struct device_process *process, const struct device_event *event);
/* Extends a correlation id to 64 bits. CUPTI's ids have 32 bits, which a week-long job uses up. */
int64_t calls_widen_correlation(struct device_process *process, uint64_t id);
bool calls_window_kept(const struct device_process *process, int64_t correlation);

/* work.c */
/* Returns false if CUPTI lost the times or used another profiler's clock. `end_ns` may be 0. */
bool work_times_are_sound(const struct device_process *process, int64_t start_ns, int64_t end_ns,
                          int64_t now_ns);
/* Writes a kernel or transfer, replacing any row with this key. An end of 0 means unfinished. */
void work_write(struct device_process *process, const struct wire_work *work, uint32_t name,
                int64_t key);
/* Writes the work's final row with work_write, and counts it as a kernel or transfer. */
void work_write_last(struct device_process *process, const struct wire_work *work, uint32_t name,
                     int64_t key);
void work_add_finished(struct device_process *process, const struct device_event *event);
void work_add_sync(struct device_process *process, const struct device_event *event);

/* metrics.c */
void metrics_add(struct device_process *process, const struct device_event *event,
                 const char *label, size_t size);
void metrics_count(struct device_process *process, enum measuring outcome);

/* launches.c */
void launches_add(struct device_process *process, const struct device_event *event);
void launches_announce(struct device_process *process, int64_t before_ns);
void launches_abandon(struct device_process *process);

/* memory.c */
void memory_add(struct device_process *process, const struct device_event *event);
/* Adds the allocations and frees from before `before_ns` to the memory totals, in time order. */
void memory_apply(struct device_process *process, int64_t before_ns);
/*
 * Calls memory_apply, and writes the memory totals that changed. A change made while the capture
 * window is closed is written when the window next opens.
 */
void memory_write(struct device_process *process, int64_t before_ns);

/* pauses.c */
/* Writes the times in which the capture window was closed. */
void pauses_write_window(struct device_reader *reader);
void pauses_add(struct device_process *process, const struct wire_pause *pause);
/* Writes the pauses up to `before_ns`. With `has_ended`, that time is the process's end. */
void pauses_write(struct device_process *process, int64_t before_ns, bool has_ended);

/* identity.c */
void identity_learn(struct device_process *process, const struct wire_device *facts,
                    const char *name, size_t name_size);
/* Gives a placeholder name to a device whose RECORD_DEVICE never came. */
void identity_assume(struct device_process *process, int32_t device);

#endif
