/*
 * Simulates a seccomp filter on each system call that we make. The arguments are unknown, so both
 * branches are followed wherever the filter tests one. A call is safe only if every path is.
 */
#include "agent/loader/loader.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "arch/processor.h"

enum { MAX_STEPS = 20000, MAX_OPEN_WAYS = 32, ANY_CALL = -1 };

static const struct {
    int number;
    uint32_t groups;
} own_calls[] = {
#ifdef __i386__
    /* On i386 most calls have several numbers, so only a filter that allows all calls is safe. */
    {ANY_CALL, ALL_CALL_GROUPS & ~CYCLE_COUNTER},
#else
#ifdef SYS_readlink
    {SYS_readlink, CALLS_FOR_FILES},
    {SYS_unlink, CALLS_FOR_FILES},
#else
    {SYS_readlinkat, CALLS_FOR_FILES},
    {SYS_unlinkat, CALLS_FOR_FILES},
#endif
    {SYS_rt_sigprocmask, CALLS_FOR_MASKS},
    {SYS_rt_sigreturn, CALLS_FOR_HANDLERS},
    {SYS_clock_gettime, CALLS_FOR_CLOCKS},
    {SYS_getpid, CALLS_FOR_IDS},
    {SYS_gettid, CALLS_FOR_IDS},
    {SYS_mmap, CALLS_FOR_MEMORY | CALLS_FOR_EXEC},
    {SYS_munmap, CALLS_FOR_MEMORY | CALLS_FOR_EXEC},
    {SYS_madvise, CALLS_FOR_MEMORY | CALLS_FOR_EXEC},
    {SYS_prlimit64, CALLS_FOR_MEMORY},
    {SYS_mlock, CALLS_FOR_LOCKS},
    {SYS_mlock2, CALLS_FOR_LOCKS},
    {SYS_munlock, CALLS_FOR_LOCKS},
    {SYS_munlockall, CALLS_FOR_LOCKS},
    {SYS_openat, CALLS_FOR_FILES | CALLS_FOR_EXEC},
    {SYS_close, CALLS_FOR_FILES | CALLS_FOR_EXEC},
    {SYS_newfstatat, CALLS_FOR_FILES | CALLS_FOR_EXEC},
    {SYS_read, CALLS_FOR_FILES | CALLS_FOR_EXEC},
    {SYS_fstat, CALLS_FOR_FILES},
    {SYS_fcntl, CALLS_FOR_FILES},
    {SYS_flock, CALLS_FOR_FILES},
    {SYS_lseek, CALLS_FOR_FILES},
    {SYS_fallocate, CALLS_FOR_FILES},
    {SYS_getppid, CALLS_FOR_FILES},
    {SYS_uname, CALLS_FOR_FILES},
    {SYS_pread64, CALLS_FOR_EXEC},
    {SYS_faccessat, CALLS_FOR_EXEC},
    {SYS_getxattr, CALLS_FOR_EXEC},
    {SYS_getuid, CALLS_FOR_EXEC},
    {SYS_geteuid, CALLS_FOR_EXEC},
    {SYS_getgid, CALLS_FOR_EXEC},
    {SYS_getegid, CALLS_FOR_EXEC},
    {SYS_timer_create, CALLS_FOR_TIMERS},
    {SYS_timer_settime, CALLS_FOR_TIMERS},
    {SYS_timer_delete, CALLS_FOR_TIMERS},
    {SYS_sigaltstack, CALLS_FOR_TIMERS},
    {SYS_rt_sigaction, CALLS_FOR_TIMERS},
    {SYS_prctl, CALLS_FOR_TIMERS},
    {SYS_getrusage, CALLS_FOR_TIMERS},
    {SYS_tgkill, CALLS_FOR_TIMERS},
    {SYS_futex, CALLS_TO_WAKE},
    {SYS_nanosleep, CALLS_TO_SLEEP},
#endif
};

/* One path through the filter. Only the accumulator is tracked. */
struct way {
    uint32_t next, value;
    bool is_known;
};

static void load(struct way *way, struct sock_filter instruction, int number)
{
    bool is_word = instruction.code == (BPF_LD | BPF_W | BPF_ABS);
    bool is_number = is_word && instruction.k == offsetof(struct seccomp_data, nr);
    bool is_architecture = is_word && instruction.k == offsetof(struct seccomp_data, arch);

    way->is_known = is_architecture || (is_number && number != ANY_CALL);
    way->value = is_architecture ? PROCESSOR_AUDIT_ARCH : (uint32_t)number;
}

static bool takes_jump(struct sock_filter instruction, uint32_t value)
{
    switch (BPF_OP(instruction.code)) {
    case BPF_JEQ:
        return value == instruction.k;
    case BPF_JGT:
        return value > instruction.k;
    case BPF_JGE:
        return value >= instruction.k;
    default:
        return value & instruction.k;
    }
}

static bool is_harmless(struct sock_filter instruction, bool must_work)
{
    uint32_t action = instruction.k & SECCOMP_RET_ACTION_FULL;

    return BPF_RVAL(instruction.code) == BPF_K &&
           (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
            (action == SECCOMP_RET_ERRNO && (instruction.k & SECCOMP_RET_DATA) && !must_work));
}

static bool is_safe(const struct sock_fprog *filter, int number, bool must_work)
{
    struct way ways[MAX_OPEN_WAYS] = {{0}};
    size_t count = 1;

    for (int steps = 0; count > 0; steps++) {
        struct way *way = &ways[count - 1];

        if (steps == MAX_STEPS || way->next >= filter->len || count == MAX_OPEN_WAYS)
            return false;

        struct sock_filter instruction = filter->filter[way->next++];
        unsigned kind = BPF_CLASS(instruction.code);

        if (kind == BPF_RET) {
            if (!is_harmless(instruction, must_work))
                return false;
            count--;
        } else if (instruction.code == (BPF_JMP | BPF_JA)) {
            way->next += instruction.k;
        } else if (kind == BPF_JMP && way->is_known && BPF_SRC(instruction.code) == BPF_K) {
            way->next += takes_jump(instruction, way->value) ? instruction.jt : instruction.jf;
        } else if (kind == BPF_JMP) {
            ways[count++] = (struct way){way->next + instruction.jt, way->value, way->is_known};
            way->next += instruction.jf;
        } else if (instruction.code == (BPF_ALU | BPF_AND | BPF_K)) {
            way->value &= instruction.k;
        } else if (kind == BPF_LD || kind == BPF_ALU || instruction.code == (BPF_MISC | BPF_TXA)) {
            load(way, instruction, number);
        }
    }
    return true;
}

uint32_t filter_refused_calls(const struct sock_fprog *filter)
{
    uint32_t refused = 0;

    for (size_t i = 0; i < sizeof own_calls / sizeof *own_calls; i++) {
        uint32_t groups = own_calls[i].groups;
        /* The filter may fail a call with an errno, unless our signal handler needs that call. */
        bool must_work = groups == CALLS_FOR_HANDLERS || groups == CALLS_FOR_MASKS;

        if (!is_safe(filter, own_calls[i].number, must_work))
            refused |= groups;
    }
    return refused;
}
