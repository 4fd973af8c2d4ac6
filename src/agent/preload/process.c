#include "agent/preload/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/preload/memory.h"
#include "agent/preload/signals.h"
#include "agent/preload/thread.h"

struct preloaded_process process;

static struct wire_process description;
static char **arguments; /* NULL until the constructor has run */

static void announce(struct thread *thread)
{
    struct channel *channel = thread->calls.ring ? &thread->calls : &thread->samples;
    size_t used = 0;

    for (char **word = arguments; word && *word && used < sizeof channel->text; word++) {
        size_t size = strnlen(*word, sizeof channel->text - used - 1);

        memcpy(channel->text + used, *word, size);
        used += size;
        channel->text[used++] = '\0';
    }
    description.parent_pid = (uint32_t)getppid();
    description.is_blind_to_kernel = process.is_sampled && !sampler_sees_kernel_time();
    if (channel->ring)
        channel_send(channel, FROM_SAMPLER,
                     (struct preload_record){PRELOAD_PROCESS, .text_bytes = (uint16_t)used},
                     &description, channel->text);
}

static void start_this_thread(void)
{
    struct thread *thread = thread_attach();

    if (!thread)
        return;
    /* With nothing else to send, the recorder still has to hear why Python has no frames. */
    if (!thread->calls.ring && !thread->samples.ring)
        channel_open(&thread->samples, SLOT_FIRST_BYTES, 0);
    announce(thread);
    sampler_start(thread);
}

static void restart_in_child(void)
{
    *process.is_current = true;
    process.pid = getpid();
    description.is_fork = true;
    ring_forget_instance();
    code_map_reset_in_child();
    threads_reset_in_child();
    if (!agent.area->stopped)
        start_this_thread();
}

static void after_fork_in_child(void)
{
    struct caller_state caller = agent_save_caller();
    bool was_inside = this_thread.is_inside;

    this_thread.is_inside = true;
    /* Another handler may have called a hook already. */
    if (process.pid != getpid() || !process_is_current())
        restart_in_child();
    this_thread.is_inside = was_inside;
    agent_restore_caller(caller);
}

static uint32_t choose_tasks(void)
{
    uint32_t tasks = agent.area->tasks;

    python_find(&description);
    process.reads_python = (tasks & TASK_PYTHON) && description.python_support == PYTHON_READABLE;
    process.is_sampled =
        (tasks & TASK_SAMPLE_ALL) || ((tasks & TASK_SAMPLE_PYTHON) && process.reads_python);

    uint32_t paused = PERF_PAUSED;

    if (!process.is_sampled &&
        atomic_compare_exchange_strong(&agent.area->perf_state, &paused, PERF_WANTED))
        ring_doorbell();
    return process.is_sampled || (tasks & (TASK_HEAP | TASK_WAIT)) ||
                   description.python_support != PYTHON_ABSENT
               ? tasks
               : 0;
}

static void connect_to_recorder(void)
{
    enum { WIPE_ON_FORK = 18 }; /* MADV_WIPEONFORK, of Linux 4.14 */

    agent.ring_kind = RING_PRELOADED;
    /* A sanitizer that is linked in would see us run on threads that it has not set up yet. */
    if (next_is_bypassed("pthread_create"))
        return;

    uint32_t tasks = agent_connect() && !agent.area->stopped ? choose_tasks() : 0;
    void *page = tasks ? memory_reserve(PAGE_BYTES) : NULL;

    if (!page || !code_map_create() || !threads_init())
        return;
    madvise(page, PAGE_BYTES, WIPE_ON_FORK);
    process.is_current = page;
    *process.is_current = true;
    process.pid = getpid();
    process.first_thread = (uintptr_t)__builtin_thread_pointer();
    process.is_sampled = process.is_sampled && signals_take_over();
    process.tasks = tasks;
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
    thread_leave();
    agent_restore_caller(caller);
}

/* The recorder says the same in ASAN_OPTIONS, but test scripts often replace that. */
EXPORTED const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
