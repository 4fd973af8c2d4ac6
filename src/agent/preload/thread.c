#include "agent/preload/thread.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/preload/memory.h"
#include "agent/preload/signals.h"

enum {
    CALLS_RING_BYTES = sizeof(void *) == 8 ? SLOT_BYTES : 512 << 10,
    SAMPLES_RING_BYTES = 512 << 10,
    MAX_SAMPLE_NODES = 1 << 15,
    /* A signal's frame and our handler need room that a small stack may not have. */
    SMALL_STACK_BYTES = 128 << 10,
    STACK_ALLOWANCE_BYTES = 32 << 10,
    LONGEST_START_NS = 20000000,
    LONGEST_WALK_NS = 100000000,
};

extern void *__libc_stack_end; /* the loader's */
#pragma weak __libc_stack_end

_Thread_local struct thread_local_state this_thread __attribute__((tls_model("initial-exec")));

static _Atomic(struct thread *) all_threads;
static pthread_key_t ending_key;

EXPORTED int thrd_create(pthread_t *created, void *(*start)(void *), void *argument);

NEXT(pthread_create);
NEXT(thrd_create);

void thread_introduce(struct thread *thread, struct channel *channel, uint8_t flags)
{
    struct preload_record header = {
        PRELOAD_THREAD, flags, (uint16_t)strnlen(thread->name, THREAD_NAME_BYTES), 0, agent_time()};

    if (channel->ring)
        channel_send(channel, channel == &thread->samples ? FROM_SAMPLER : FROM_WAIT, header,
                     &(uint64_t){(uint64_t)thread->tid}, thread->name);
}

void thread_abandon_wait(struct thread *thread)
{
    if (thread->is_waiting)
        channel_send_event(&thread->calls, FROM_WAIT, PRELOAD_WAIT_END, NO_STACK, agent_time(),
                           (uint64_t)(agent_monotonic_ns() - thread->wait_began_ns), 0);
    thread->is_waiting = false;
}

static void end_thread(void *state)
{
    struct thread *thread = state;

    if (!process_is_current() || thread != this_thread.thread)
        return;
    this_thread.is_inside = true;
    sampler_stop(&thread->sampler);
    thread->sampler.starts = UINT_MAX;
    thread_abandon_wait(thread);
    prctl(PR_GET_NAME, thread->name);
    thread_introduce(thread, &thread->calls, 0);
    thread->has_ended = true;
    thread_leave();
}

bool threads_init(void)
{
    return pthread_key_create(&ending_key, end_thread) == 0;
}

/* The parent's states stay mapped, and unused. */
void threads_reset_in_child(void)
{
    all_threads = NULL;
    this_thread.thread = NULL;
    this_thread.has_no_thread = false;
}

static bool is_gone(const struct thread *thread)
{
    return !thread->tid ||
           (syscall(SYS_tgkill, process.pid, thread->tid, 0) != 0 && errno == ESRCH);
}

static struct thread *claim_state(void)
{
    struct thread *thread;

    for (thread = all_threads; thread; thread = thread->next) {
        if (!thread->has_ended || !atomic_exchange(&thread->has_ended, false))
            continue;
        if (is_gone(thread))
            return thread;
        thread->has_ended = true;
    }
    /* Address space counts against `ulimit -v`, so a channel that stays closed gets none. */
    thread = memory_reserve(process.tasks & (TASK_HEAP | TASK_WAIT)
                                ? sizeof *thread
                                : offsetof(struct thread, calls.recent));
    if (!thread) {
        agent.area->threads_without_ring++;
        return NULL;
    }
    thread->next = all_threads;
    while (!atomic_compare_exchange_weak(&all_threads, &thread->next, thread))
        continue;
    return thread;
}

/* glibc puts a thread's control block just above its stack, except for the first thread's. */
static uintptr_t stack_top(void)
{
    uintptr_t block = (uintptr_t)__builtin_thread_pointer();

    return block == process.first_thread ? (uintptr_t)__libc_stack_end + 2 * sizeof(void *) : block;
}

static void take_over(struct thread *thread)
{
    thread->tid = (int)syscall(SYS_gettid);
    process.has_threads |= thread->tid != process.pid;
    thread->is_waiting = false;
    thread->clocks_read_ns = 0;
    thread->sampler.starts = 0;
    prctl(PR_GET_NAME, thread->name);
    if (!thread->calls.ring && (process.tasks & (TASK_HEAP | TASK_WAIT)))
        channel_open(&thread->calls, CALLS_RING_BYTES, MAX_RING_NODES);
    if (!thread->samples.ring && process.is_sampled)
        channel_open(&thread->samples, SAMPLES_RING_BYTES, MAX_SAMPLE_NODES);
    channel_adopt(&thread->calls, stack_top(), process.reads_python);
    channel_adopt(&thread->samples, stack_top(), process.reads_python);
    thread_introduce(thread, &thread->calls, 0);
    pthread_setspecific(ending_key, thread);
    this_thread.thread = thread;
}

struct thread *thread_attach(void)
{
    if (this_thread.thread || this_thread.has_no_thread)
        return this_thread.thread;

    struct thread *thread = claim_state();

    this_thread.has_no_thread = !thread;
    if (thread)
        take_over(thread);
    return thread;
}

struct thread *thread_enter_first(uint32_t tasks)
{
    /* Before libc has its environment, a sanitizer's versions of its functions don't work yet. */
    if (process.has_looked ? !(process.tasks & tasks) : !environ)
        return NULL;

    struct caller_state caller = agent_save_caller();

    this_thread.is_inside = true;

    struct thread *thread = process_begin() && (process.tasks & tasks) ? thread_attach() : NULL;

    thread = thread && thread->calls.ring ? thread : NULL;
    this_thread.is_inside = thread != NULL;
    agent_restore_caller(caller);
    return thread;
}

void thread_abandon_hook(struct thread *thread)
{
    channel_recover(&thread->calls);
    if (thread->hook_task == TASK_HEAP)
        thread->calls.ring->dropped_records[FROM_HEAP]++;
    thread_leave();
}

void threads_await_python_walks(void)
{
    int64_t start_ns = agent_monotonic_ns();

    for (const struct thread *thread = all_threads; thread; thread = thread->next) {
        while (thread != this_thread.thread && thread->calls.is_in_python &&
               agent_monotonic_ns() - start_ns < LONGEST_WALK_NS)
            sched_yield();
    }
}

/* It ends in a jump, and so leaves no frame of ours on the thread's stacks. */
static void *run_thread(void *state)
{
    struct thread *thread = state;
    struct caller_state caller = agent_save_caller();

    this_thread.is_inside = true;
    this_thread.blocks_sampling_signal = thread->starts_with_signal_blocked;
    take_over(thread);
    sampler_start(thread);
    thread->is_starting = false;
    syscall(SYS_futex, &thread->is_starting, FUTEX_WAKE, 1, NULL, NULL, 0);
    agent_restore_caller(caller);
    thread_leave();
    return thread->start(thread->argument);
}

/* The copy shares what the original points to, and so is never destroyed. */
static const pthread_attr_t *with_room_for_us(const pthread_attr_t *given, pthread_attr_t *copy)
{
    void *lowest;
    size_t size;

    /* With no stack of the caller's, glibc reports one that ends at address 0. */
    if (!given || pthread_attr_getstack(given, &lowest, &size) != 0 || size == 0 ||
        size >= SMALL_STACK_BYTES || (lowest && (uintptr_t)lowest + size != 0))
        return given;
    memcpy(copy, given, sizeof *copy);
    return pthread_attr_setstacksize(copy, size + STACK_ALLOWANCE_BYTES) == 0 ? copy : given;
}

/* NULL where the new thread is none of our business. */
static struct thread *prepare_start(void *(*start)(void *), void *argument)
{
    struct caller_state caller = agent_save_caller();
    bool was_inside = this_thread.is_inside;

    this_thread.is_inside = true;
    process.has_threads = true;

    /* An allocator that starts a thread may be holding its locks, and we might call it. */
    bool is_active = was_inside ? process.tasks && process_is_current() : process_begin();
    struct thread *thread = is_active && !agent.area->stopped ? claim_state() : NULL;

    if (thread) {
        thread->start = start;
        thread->argument = argument;
        thread->starts_with_signal_blocked = signals_seem_blocked();
        thread->is_starting = process.is_sampled ||
                              (!thread->calls.ring && (process.tasks & (TASK_HEAP | TASK_WAIT)));
    }
    this_thread.is_inside = was_inside;
    agent_restore_caller(caller);
    return thread;
}

/* The new thread holds descriptors for a moment, and its creator may count on their numbers. */
static int conclude_start(struct thread *thread, int failure)
{
    const struct timespec longest = {.tv_nsec = LONGEST_START_NS};
    int error = errno;

    if (failure) {
        thread->tid = 0;
        thread->has_ended = true;
    } else if (thread->is_starting) {
        bool was_inside = this_thread.is_inside;

        this_thread.is_inside = true; /* this wait is not the program's */
        syscall(SYS_futex, &thread->is_starting, FUTEX_WAIT, true, &longest, NULL, 0);
        this_thread.is_inside = was_inside;
    }
    errno = error;
    return failure;
}

EXPORTED int pthread_create(pthread_t *restrict newthread, const pthread_attr_t *restrict attr,
                            void *(*start_routine)(void *), void *restrict arg)
{
    pthread_attr_t larger;

    next_prepare();

    struct thread *thread = prepare_start(start_routine, arg);

    if (!thread)
        return next_pthread_create(newthread, attr, start_routine, arg);
    return conclude_start(thread, next_pthread_create(newthread, with_room_for_us(attr, &larger),
                                                      run_thread, thread));
}

/* C11's threads return an int, which travels in the same register as a pointer. */
int thrd_create(pthread_t *created, void *(*start)(void *), void *argument)
{
    next_prepare();
    if (!next_thrd_create)
        return EAGAIN;

    struct thread *thread = prepare_start(start, argument);

    return thread ? conclude_start(thread, next_thrd_create(created, run_thread, thread))
                  : next_thrd_create(created, start, argument);
}
