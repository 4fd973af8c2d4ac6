/* Decodes the kernel's perf records, and drops the unused part of each stack copy. */
#ifndef KYMOPROF_RECORD_PERF_RECORDS_H
#define KYMOPROF_RECORD_PERF_RECORDS_H

#include <errno.h>
#include <linux/perf_event.h>

#include "unwind/machine.h"

/* The fields that events must request, as perf_record_decode expects them. */
#define IDENTITY_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)
#define SAMPLE_FIELDS                                                                              \
    (IDENTITY_FIELDS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |        \
     PERF_SAMPLE_STACK_USER)
#if defined __x86_64__
#define SAMPLE_REGISTERS 0xff01ff /* ax to ip, and r8 to r15 */
#elif defined __aarch64__
#define SAMPLE_REGISTERS 0x1fff80000 /* x19 to x30, sp and pc */
#else
#error "sampling knows the registers of x86-64 and aarch64 only"
#endif

struct perf_sample {
    int64_t period_ns;
    uint64_t abi; /* a PERF_SAMPLE_REGS_ABI value */
    struct unwind_registers registers;
    size_t kernel_depth, chain_depth, stack_bytes;
};

struct code_map {
    uint64_t start, size, file_offset;
    uint64_t inode; /* 0 where the build id is known instead */
    uint8_t build_id[20], build_id_bytes;
};

struct perf_record {
    struct perf_record *next;
    size_t memory_bytes;
    uint64_t sequence; /* orders records of equal time */
    uint32_t type;
    uint16_t flags;
    int cpu, pid, tid;
    int64_t time_ns;
    uint64_t event;
    union {
        struct perf_sample sample;
        struct code_map map;
        struct {
            int pid, tid;
        } parent;
        int64_t lost;
    };
    /*
     * For a sample: the kernel's addresses, the user addresses that frame pointers gave, and the
     * copy of the stack. For other records: a name or a path.
     */
    uint64_t data[];
};

/* Allocates the record. Returns NULL for a kind that we ignore, and when memory runs out. */
struct perf_record *perf_record_decode(const uint8_t *bytes, size_t size);

/* Works only on x86-64, where the result register holds -ENOSYS during a system call. */
static inline bool perf_sample_is_in_system_call(const struct perf_sample *sample)
{
    return !UNWIND_HAS_LINK_REGISTER && sample->kernel_depth > 0 &&
           sample->registers.values[0] == (uint64_t)-ENOSYS;
}

static inline const uint8_t *perf_record_stack(const struct perf_record *record)
{
    return (const uint8_t *)(record->data + record->sample.kernel_depth +
                             record->sample.chain_depth);
}

static inline const char *perf_record_text(const struct perf_record *record)
{
    return (const char *)record->data;
}

#endif
