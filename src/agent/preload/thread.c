#include "agent/preload/thread.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/hooking/memory.h"
#include "agent/loader/loader.h"
#include "agent/preload/pool.h"
#include "agent/preload/signals.h"
#include "agent/slot.h"

enum {
    /* States are made in groups, so that a thread adds hardly any mappings to the process. */
    LARGEST_GROUP = 64,
    DESTRUCTOR_ROUNDS = 3,
    LOCK_PAUSE_NS = 20000,
    LONGEST_WALK_NS = 100000000,
};

extern void *__libc_stack_end; /* defined by ld.so */
#pragma weak __libc_stack_end

_Thread_local struct thread_local_state this_thread __attribute__((tls_model("initial-exec")));

static _Atomic(struct thread *) all_threads;
static pthread_key_t ending_key;

/* `is_locked` is not a mutex, as a mutex would hide the program's races from ThreadSanitizer. */
static struct {
    atomic_flag is_locked;
    /* Popping this list needs no lock: no state ever returns to it, so there is no ABA problem. */
    _Atomic(struct thread *) unused;
    _Atomic(struct thread *) oldest_ended;
    struct thread *newest_ended;
    uint32_t made_count;
    _Atomic uint32_t live_count;
} states = {ATOMIC_FLAG_INIT};

EXPORTED int thrd_create(pthread_t *created, void *(*start)(void *), void *argument);

NEXT_EVERYWHERE(pthread_create);
NEXT(thrd_create);

static uint64_t lock_states(void)
{
    uint64_t blocked = signals_block_all();

    while (atomic_flag_test_and_set(&states.is_locked))
        slot_pause(LOCK_PAUSE_NS);
    return blocked;
}

static void unlock_states(uint64_t blocked)
{
    atomic_flag_clear(&states.is_locked);
    signals_set_blocked(blocked);
}

static void add_ended(struct thread *thread)
{
    thread->next_free = NULL;
    if (states.oldest_ended)
        states.newest_ended->next_free = thread;
    else
        states.oldest_ended = thread;
    states.newest_ended = thread;
}

static void give_up_state(struct thread *thread)
{
    uint64_t blocked = lock_states();

    add_ended(thread);
    states.live_count--;
    unlock_states(blocked);
}

/* Tells the recorder which thread now owns the ring. */
static void introduce(struct thread *thread)
{
    char name[THREAD_NAME_BYTES] = "";

    if (!thread->calls || !(process.tasks & (TASK_HEAP | TASK_WAIT)))
        return;
    if (sandbox_allows(CALLS_FOR_TIMERS))
        prctl(PR_GET_NAME, name);
    channel_send(thread->calls, FROM_WAIT,
                 (struct preload_record){PRELOAD_THREAD, 0, (uint16_t)strnlen(name, sizeof name), 0,
                                         agent_time()},
                 &(uint64_t){(uint64_t)thread->tid}, name);
}

void thread_abandon_wait(struct thread *thread)
{
    if (thread->is_waiting && (process.tasks & TASK_WAIT))
        channel_send_event(thread->calls, FROM_WAIT, PRELOAD_WAIT_END, NO_STACK, agent_time(),
                           (uint64_t)(agent_monotonic_ns() - thread->wait_began_ns), 0);
    thread->is_waiting = false;
}

static void end_thread(void *state)
{
    struct thread *thread = state;
    PROTECT_ERRNO;

    if (!process_is_current() || thread != this_thread.thread)
        return;
    /*
     * glibc runs key destructors in up to four rounds. We wait for the third, as the program's
     * destructors run in the first two, and sanitizers end a thread in the fourth.
     */
    if (++this_thread.destructor_rounds < DESTRUCTOR_ROUNDS) {
        pthread_setspecific(ending_key, thread);
        return;
    }
    this_thread.is_inside = true;
    sampler_end_thread(thread);
    thread_abandon_wait(thread);
    introduce(thread);
    give_up_state(thread);
    thread_leave();
}

bool threads_init(void)
{
    return pthread_key_create(&ending_key, end_thread) == 0;
}

/*
 * The parent's states stay mapped, as the fork may have come from a handler that runs on one of
 * their stacks. The calling thread keeps its signal stack.
 */
void threads_reset_in_child(void)
{
    struct thread *thread = this_thread.thread;

    all_threads = NULL;
    states.unused = states.oldest_ended = NULL;
    states.made_count = 0;
    states.live_count = 0;
    atomic_flag_clear(&states.is_locked);
    this_thread.has_no_thread = false;
    this_thread.thread = NULL;
    if (!thread)
        return;
    *thread = (struct thread){.signal_stack = thread->signal_stack};
    all_threads = states.unused = thread;
    states.made_count = 1;
}

void threads_stop_sampling(void)
{
    for (struct thread *thread = all_threads; thread; thread = thread->next)
        sampler_stop(&thread->sampler);
}

/*
 * Makes a group of states, and returns one of them. The signal stacks lie below the states, so that
 * a handler that overflows its stack can't overwrite a state.
 */
static struct thread *make_states(void)
{
    size_t count = states.made_count < LARGEST_GROUP ? states.made_count + 1 : LARGEST_GROUP;
    size_t stack_bytes = process.is_sampled ? SIGNAL_STACK_BYTES : 0;
    char *stacks = memory_reserve(count * (stack_bytes + sizeof(struct thread)));
    struct thread *made = NULL;

    for (size_t i = 0; stacks && i < count; i++) {
        struct thread *thread = (struct thread *)(void *)(stacks + count * stack_bytes) + i;

        thread->signal_stack.own = stacks + i * stack_bytes;
        thread->next_free = made;
        thread->next = all_threads;
        all_threads = made = thread;
        states.made_count++;
    }
    states.unused = made ? made->next_free : NULL;
    return made;
}

static struct thread *take_unused(void)
{
    struct thread *thread = states.unused;

    while (thread && !atomic_compare_exchange_weak(&states.unused, &thread, thread->next_free))
        continue;
    return thread;
}

/* Returns the oldest ended state if its thread is gone, or NULL. For speed, it tries no others. */
static struct thread *take_ended(void)
{
    struct thread *thread = states.oldest_ended;

    if (!thread || !sandbox_allows(CALLS_FOR_TIMERS))
        return NULL;
    states.oldest_ended = thread->next_free;
    if (!thread->tid || (syscall(SYS_tgkill, process.pid, thread->tid, 0) != 0 && errno == ESRCH))
        return thread;
    add_ended(thread);
    return NULL;
}

static void open_calls(struct thread *thread)
{
    thread->calls = memory_reserve(sizeof *thread->calls);
    if (thread->calls && channel_open_for_hooks(thread->calls))
        return;
    /* Count a failed allocation. If it was the ring that failed, ring_create has counted that. */
    agent.area->threads_without_ring += !thread->calls || !thread->calls->nodes;
    memory_release(thread->calls, sizeof *thread->calls);
    thread->calls = NULL;
}

/* The lock costs two system calls, so it is taken only to reuse states or to make more. */
static struct thread *find_state(void)
{
    struct thread *thread = states.oldest_ended ? NULL : take_unused();

    if (thread)
        return thread;

    uint64_t blocked = lock_states();

    thread = take_ended();
    thread = thread ? thread : take_unused();
    thread = thread ? thread : make_states();
    unlock_states(blocked);
    return thread;
}

/*
 * Runs before pthread_create, as in the new thread our open and close could race with its creator's
 * use of descriptors.
 */
static struct thread *claim_state(void)
{
    struct thread *thread = sandbox_allows(CALLS_FOR_IDS) ? find_state() : NULL;

    states.live_count += thread != NULL;
    if (!thread)
        agent.area->threads_without_ring++;
    else if (!thread->calls && (process.tasks & (TASK_HEAP | TASK_WAIT)))
        open_calls(thread);
    return thread;
}

/* glibc puts a thread's control block just above its stack, except for the first thread's. */
uintptr_t thread_stack_top(void)
{
    uintptr_t block = (uintptr_t)__builtin_thread_pointer();

    return block == process.first_thread ? (uintptr_t)__libc_stack_end + 2 * sizeof(void *) : block;
}

static void take_over(struct thread *thread)
{
    thread->signal_stack.is_in_use &= !thread->tid;
    thread->tid = (int)syscall(SYS_gettid);
    process.has_threads |= thread->tid != process.pid;
    thread->is_waiting = false;
    thread->clocks_read_ns = 0;
    thread->sampler = (struct sampler){0};
    if (thread->calls)
        channel_adopt(thread->calls, (struct own_stack){thread_stack_top()}, process.reads_python);
    introduce(thread);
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
    /* Until libc has set `environ`, a sanitizer's versions of libc's functions don't work. */
    if (process.has_looked ? !(process.tasks & tasks) : !environ)
        return NULL;
    /* loader_prepare binds our calls to libc, bypassing a sanitizer that may still be starting. */
    loader_prepare();

    struct caller_state caller = agent_save_caller();

    this_thread.is_inside = true;

    struct thread *thread = process_begin() && (process.tasks & tasks) ? thread_attach() : NULL;

    thread = thread && thread->calls ? thread : NULL;
    this_thread.is_inside = thread != NULL;
    agent_restore_caller(caller);
    return thread;
}

void thread_abandon_hook(struct thread *thread)
{
    channel_recover(thread->calls);
    if (thread->hook_task == TASK_HEAP)
        thread->calls->ring->dropped_records[FROM_HEAP]++;
    thread_leave();
}

void threads_await_python_walks(void)
{
    if (!process.reads_python || !process.tasks || !python_is_finalizing())
        return;

    int64_t start_ns = agent_monotonic_ns();

    for (const struct thread *thread = all_threads; thread; thread = thread->next) {
        while (thread != this_thread.thread && thread->calls && thread->calls->is_in_python &&
               agent_monotonic_ns() - start_ns < LONGEST_WALK_NS)
            slot_pause(LOCK_PAUSE_NS);
    }
}

/* This ends in a tail call, and so leaves no frame of ours on the thread's stack. */
static void *run_thread(void *state)
{
    struct thread *thread = state;
    struct caller_state caller = agent_save_caller();

    this_thread.is_inside = true;
    take_over(thread);
    sampler_start(thread, thread_stack_top());
    agent_restore_caller(caller);
    thread_leave();
    return thread->start(thread->argument);
}

/* Claims a state for a thread that is about to start. Returns NULL if the thread gets none. */
static struct thread *prepare_start(void *(*start)(void *), void *argument)
{
    struct caller_state caller = agent_save_caller();
    bool was_inside = this_thread.is_inside;

    this_thread.is_inside = true;
    process.has_threads = true;

    /* Don't start the agent from inside an allocator, which may be holding its locks. */
    bool is_active = was_inside ? process.tasks && process_is_current() : process_begin();
    bool has_work = process.is_sampled || (process.tasks & (TASK_HEAP | TASK_WAIT));
    struct thread *thread = is_active && has_work && !agent.area->stopped ? claim_state() : NULL;

    if (thread) {
        thread->start = start;
        thread->argument = argument;
        if (process.is_sampled)
            pool_provide(states.live_count);
    }
    this_thread.is_inside = was_inside;
    agent_restore_caller(caller);
    return thread;
}

/* Runs after the attempt to create a thread, and returns `failure`. `thread` may be NULL. */
static int conclude_start(struct thread *thread, int failure)
{
    PROTECT_ERRNO;

    if (failure && thread) {
        thread->tid = 0;
        thread->signal_stack.is_in_use = false;
        give_up_state(thread);
    }
    /* glibc installs its own handler when it first starts a thread. */
    if (process.is_sampled && !failure)
        signals_take_over();
    return failure;
}

EXPORTED int pthread_create(pthread_t *restrict newthread, const pthread_attr_t *restrict attr,
                            void *(*start_routine)(void *), void *restrict arg)
{
    next_prepare();

    struct thread *thread = prepare_start(start_routine, arg);

    return conclude_start(thread, thread
                                      ? next_pthread_create(newthread, attr, run_thread, thread)
                                      : next_pthread_create(newthread, attr, start_routine, arg));
}

/* C11's threads return an int, which travels in the same register as a pointer. */
int thrd_create(pthread_t *created, void *(*start)(void *), void *argument)
{
    next_prepare();
    if (!next_thrd_create)
        return EAGAIN;

    struct thread *thread = prepare_start(start, argument);

    return conclude_start(thread, thread ? next_thrd_create(created, run_thread, thread)
                                         : next_thrd_create(created, start, argument));
}
