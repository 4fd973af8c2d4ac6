#include "collectors/cuda/inside/counters/choice.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "collectors/cuda/inside/calls.h"

enum {
    MAX_PLAIN_BYTES = 200,
    NAMED_COLLECTIVES = 4,
    PATIENCE_NS = 100000000,
    PAUSE_NS = 20000,
};

static regex_t pattern;
static _Atomic int64_t turns;

bool choice_prepare(void)
{
    const char *text = agent.area->counters.kernel_pattern;

    if (!*text || regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB) == 0)
        return true;
    device_note(
        API_CUDA, NOTE_NO_COUNTERS,
        "Kernel counters are missing: the program's C library refuses the pattern of -k; simplify it.");
    return false;
}

/* Waits until the recorder has read our latest records, which may open or close the window. */
static void await_recorder(const struct counter_orders *orders)
{
    static _Atomic int64_t stalled_at_ns = -1;
    int64_t now_ns = agent_monotonic_ns();

    if (orders->window_known_ns == stalled_at_ns)
        return;
    ring_doorbell();
    while (orders->window_known_ns < now_ns && !agent.area->stopped) {
        if (agent_monotonic_ns() - now_ns > PATIENCE_NS) {
            stalled_at_ns = orders->window_known_ns;
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

bool choice_is_open(void)
{
    const struct counter_orders *orders = &agent.area->counters;

    if (agent_monotonic_ns() < orders->earliest_ns)
        return false;
    if (orders->window_kind == WINDOW_OF_NVTX || !orders->window_known_ns ||
        (orders->window_kind == WINDOW_OF_CUDA && calls_take_capture_change()))
        await_recorder(orders);
    return orders->window_is_open;
}

/*
 * Writes "ns::scale" for _ZN2ns5scaleIfEEvPT_, and returns a pointer to "scale". A full demangler
 * would use too much of the program's stack.
 */
static const char *write_plain_name(const char *symbol, char plain[MAX_PLAIN_BYTES])
{
    bool is_mangled = strncmp(symbol, "_Z", 2) == 0, is_nested = is_mangled && symbol[2] == 'N';
    const char *next = is_mangled ? symbol + 2 + is_nested : "", *last = plain;
    size_t used = 0;

    snprintf(plain, MAX_PLAIN_BYTES, "%s", symbol);
    do {
        char *part;
        long size = strtol(next + (*next == 'L'), &part, 10);

        if (size <= 0 || used + (size_t)size + sizeof "::" > MAX_PLAIN_BYTES ||
            strnlen(part, (size_t)size) < (size_t)size)
            break;
        last = plain + used + (used ? 2 : 0);
        used += (size_t)snprintf(plain + used, MAX_PLAIN_BYTES - used, "%s%.*s", used ? "::" : "",
                                 (int)size, part);
        next = part + size;
    } while (is_nested);
    return last;
}

bool choice_matches(const char *symbol)
{
    char plain[MAX_PLAIN_BYTES];

    return !*agent.area->counters.kernel_pattern ||
           regexec(&pattern, write_plain_name(symbol, plain), 0, NULL, 0) == 0 ||
           regexec(&pattern, plain, 0, NULL, 0) == 0 || regexec(&pattern, symbol, 0, NULL, 0) == 0;
}

void choice_name_collective(const char *symbol)
{
    static _Atomic uint64_t named[NAMED_COLLECTIVES];
    char plain[MAX_PLAIN_BYTES];
    uint64_t hash = 1;

    write_plain_name(symbol, plain);
    for (const char *letter = plain; *letter; letter++)
        hash = hash * 31 + (uint8_t)*letter;
    for (size_t i = 0; i < NAMED_COLLECTIVES; i++) {
        uint64_t found = 0;

        if (atomic_compare_exchange_strong(&named[i], &found, hash))
            device_note(API_CUDA, NOTE_PARTIAL, "Skipped the collective %s.", plain);
        if (!found || found == hash)
            return;
    }
}

bool choice_is_collective(const char *symbol)
{
    static const char *const words[] = {
        "nccl",           "nvshmem",        "mscclpp",    "deep_ep",    "pplx",
        "userbuffers",    "allreduce",      "all_reduce", "allgather",  "all_gather",
        "reducescatter",  "reduce_scatter", "alltoall",   "all_to_all", "cross_device_",
        "barrier_kernel", "_signal_kernel",
    };
    /* These kernels are not collectives, though torch.compile may name them after a nearby one. */
    static const char *const local[] = {"triton_poi_", "triton_red_", "triton_per_"};

    for (size_t i = 0; i < sizeof local / sizeof *local; i++) {
        if (strncmp(symbol, local[i], strlen(local[i])) == 0)
            return false;
    }
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasestr(symbol, words[i]))
            return true;
    }
    return false;
}

bool choice_takes_turn(void)
{
    int64_t turn = turns++ - agent.area->counters.launch_skip;

    return turn >= 0 && turn < agent.area->counters.launch_count;
}

bool choice_is_over(void)
{
    const struct counter_orders *orders = &agent.area->counters;

    return agent.area->stopped || turns - orders->launch_skip >= orders->launch_count ||
           agent_monotonic_ns() >= orders->latest_ns;
}
