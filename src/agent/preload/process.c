#include "agent/preload/process.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/hooking/memory.h"
#include "agent/loader/loader.h"
#include "agent/preload/pool.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"
#include "inject/program.h"

struct preloaded_process process;

static struct wire_process description;
static char **arguments; /* NULL until the constructor has run */

/* Sends PRELOAD_PROCESS. It borrows the channel's text buffer, which nobody else is using yet. */
static void announce(struct channel *channel)
{
    size_t used = 0;

    for (char **word = arguments; word && *word && used < sizeof channel->text; word++) {
        size_t size = strnlen(*word, sizeof channel->text - used - 1);

        memcpy(channel->text + used, *word, size);
        used += size;
        channel->text[used++] = '\0';
    }
    description.parent_pid = (uint32_t)getppid();
    description.is_blind_to_kernel = process.is_sampled && !sampler_sees_kernel_time();
    channel_send(channel, FROM_SAMPLER,
                 (struct preload_record){PRELOAD_PROCESS, .text_bytes = (uint16_t)used},
                 &description, channel->text);
    process.first_ring = channel->ring;
}

static void start_this_thread(void)
{
    struct thread *thread = thread_attach();
    struct channel *calls = thread ? thread->calls : NULL;
    /* Even with no sampling, `announce` needs a channel, to report why Python is unreadable. */
    bool has_pool = (process.is_sampled || !calls) && pool_provide(1);
    struct pooled_channel *pooled = has_pool && !calls ? pool_try_to_take(0) : NULL;

    if (calls || pooled)
        announce(calls ? calls : &pooled->channel);
    if (pooled)
        pool_give_back(pooled);
    process.is_sampled = process.is_sampled && has_pool;
    if (thread)
        sampler_start(thread, thread_stack_top());
}

void process_send(struct preload_record header, uint64_t first, const char *text)
{
    struct thread *thread = this_thread.thread;

    if (this_thread.is_inside || !process.is_current || !process_is_current())
        return;

    PROTECT_ERRNO;
    uint64_t blocked = signals_block_all();

    this_thread.is_inside = true;
    header.text_bytes = text ? (uint16_t)strnlen(text, MAX_PATH_BYTES) : 0;
    if (thread && thread->calls)
        channel_send(thread->calls, FROM_SAMPLER, header, &first, text);
    else
        pool_send(header, &first, text);
    thread_leave();
    signals_set_blocked(blocked);
}

/*
 * Tells the recorder of an exec. If the agent can't enter the new program, and perf events are
 * denied or the program is set-uid, the recorder would otherwise never hear of it. A child of vfork
 * writes to its parent's ring.
 */
static void tell_of_exec(enum preload_kind kind, int pid, const char *path, uint64_t time)
{
    if ((process.tasks & (TASK_HEAP | TASK_WAIT | TASK_SAMPLE_ALL)) &&
        sandbox_allows(CALLS_FOR_IDS))
        process_send((struct preload_record){(uint8_t)kind, .time = time},
                     (uint64_t)(pid ? pid : getpid()), path);
}

static void note_exec(int pid, const char *path, uint64_t time)
{
    tell_of_exec(PRELOAD_EXEC, pid, path, time);
    if (!pid && process.has_handler)
        signals_prepare_exec();
}

static void note_failed_exec(void)
{
    if (process.has_handler)
        signals_resume_after_exec();
    tell_of_exec(PRELOAD_EXEC_FAILED, 0, NULL, agent_time());
}

static void restart_in_child(void)
{
    *process.is_current = true;
    process.first_ring = NULL;
    description.is_fork = true;
    ring_forget_instance();
    code_map_reset_in_child();
    pool_reset_in_child();
    sampler_reset_in_child();
    threads_reset_in_child();
    if (agent.area->stopped || !sandbox_allows(CALLS_FOR_RINGS)) {
        agent.area->threads_without_ring += !agent.area->stopped;
        process.tasks = 0;
        process.is_sampled = false;
        loader.listener = NULL;
        return;
    }
    process.pid = getpid();
    start_this_thread();
}

static void after_fork_in_child(void)
{
    struct caller_state caller = agent_save_caller();
    bool was_inside = this_thread.is_inside;

    this_thread.is_inside = true;
    /* An earlier fork handler may have called one of our hooks, which did the restart already. */
    if (process.tasks &&
        (!process_is_current() || (sandbox_allows(CALLS_FOR_IDS) && process.pid != getpid())))
        restart_in_child();
    this_thread.is_inside = was_inside;
    agent_restore_caller(caller);
}

static uint32_t choose_tasks(void)
{
    uint32_t tasks = agent.area->tasks, paused = PERF_PAUSED;

    process.reads_python = (tasks & TASK_PYTHON) && description.python_support == PYTHON_READABLE;
    process.is_sampled =
        (tasks & TASK_SAMPLE_ALL) || ((tasks & TASK_SAMPLE_PYTHON) && process.reads_python);
    if (!process.is_sampled &&
        atomic_compare_exchange_strong(&agent.area->perf_state, &paused, PERF_WANTED))
        ring_doorbell();
    return process.is_sampled || (tasks & (TASK_HEAP | TASK_WAIT)) ||
                   description.python_support != PYTHON_ABSENT
               ? tasks
               : 0;
}

static bool may_have_work(void)
{
    const uint32_t in_any_program = PLAN_SAMPLE_ALL | PLAN_HOOKS_LIBC | PLAN_WAKES_PERF;

    /* Stay out if a sanitizer is linked in: we would run on new threads before it sets them up. */
    if (!loader_prepare() || next_is_bypassed("pthread_create"))
        return false;
    python_find(&description);
    return (loader.plan.flags & in_any_program) || description.python_support != PYTHON_ABSENT;
}

static void connect_to_recorder(void)
{
    enum { WIPE_ON_FORK = 18 }; /* MADV_WIPEONFORK, of Linux 4.14 */
    static const struct loader_listener listener = {note_exec, note_failed_exec, step_back,
                                                    signals_change_action_past_libc,
                                                    signal_stack_change_past_libc};

    agent.ring_kind = RING_PRELOADED;

    uint32_t tasks = may_have_work() && sandbox_allows(CALLS_FOR_CLOCKS | CYCLE_COUNTER) &&
                             agent_connect() && !agent.area->stopped
                         ? choose_tasks()
                         : 0;
    void *page = tasks ? memory_reserve(PAGE_BYTES) : NULL;

    if (!page || !code_map_create() || !threads_init()) {
        process.is_sampled = process.reads_python = false;
        return;
    }
    madvise(page, PAGE_BYTES, WIPE_ON_FORK);
    process.is_current = page;
    *process.is_current = true;
    process.pid = getpid();
    process.first_thread = (uintptr_t)__builtin_thread_pointer();
    process.is_sampled = process.has_handler =
        process.is_sampled &&
        sandbox_allows(CALLS_FOR_MASKS | CALLS_FOR_HANDLERS | CALLS_FOR_TIMERS) &&
        signals_take_over();
    process.tasks = tasks;
    loader.listener = &listener;
}

bool process_begin(void)
{
    if (!process.has_looked) {
        next_prepare();
        connect_to_recorder();
        process.has_looked = true;
    }
    if (process.tasks && !process_is_current())
        restart_in_child();
    return process.tasks && !agent.area->stopped;
}

/*
 * MPI and InfiniBand libraries look up mmap and its kin in libc, and patch the code that they find.
 * They must then find libc's code, and not our hooks.
 */
static bool may_register_memory(void)
{
    return !(process.tasks & TASK_HEAP) || environment_is_rank(environ) ||
           program_could_read("/dev/infiniband");
}

/* glibc passes constructors the program's arguments. */
static __attribute__((constructor)) void start(int count, char **words)
{
    struct caller_state caller = agent_save_caller();

    (void)count;
    arguments = words;
    this_thread.is_inside = true;
    if (process_begin()) {
        pthread_atfork(NULL, NULL, after_fork_in_child);
        description.has_own_allocator = next_is_bypassed("malloc");
        start_this_thread();
    }
    if (loader.has_plan && (loader.plan.flags & PLAN_OPENS_LIBRARIES) &&
        sandbox_allows(CALLS_FOR_EXEC))
        next_redirect(!may_register_memory());
    thread_leave();
    agent_restore_caller(caller);
}
