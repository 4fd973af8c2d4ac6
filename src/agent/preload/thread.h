/*
 * The preloaded agent's state for each thread.
 *
 * A thread still frees memory after its last destructor, so its state is never destroyed. Once the
 * kernel says that the thread is gone, a new thread reuses the state, its ring and its signal
 * stack.
 */
#ifndef KYMOPROF_AGENT_PRELOAD_THREAD_H
#define KYMOPROF_AGENT_PRELOAD_THREAD_H

#include "agent/preload/channel.h"
#include "agent/preload/process.h"
#include "agent/preload/sampler.h"
#include "agent/preload/signal_stack.h"

enum { THREAD_NAME_BYTES = 16 };

struct thread {
    struct channel *calls; /* the hooks' channel; NULL without hooks, or if it failed to open */
    uint32_t hook_task;    /* the TASK_ flags of the hook that was entered last */
    uintptr_t hook_frame;
    int tid;
    struct thread *next, *next_free;
    /* pthread_create passes these to the new thread. */
    void *(*start)(void *);
    void *argument;

    struct sampler sampler;
    struct signal_stack signal_stack;
    bool is_waiting;
    int64_t wait_began_ns;
    /* A recent reading of the monotonic clock and of the CPU time, for waits. */
    int64_t clocks_read_ns, cpu_ns;
};

struct thread_local_state {
    struct thread *thread;
    /* Set while the agent or the allocator runs. Hooks then only pass their calls on. */
    volatile bool is_inside;
    bool has_no_thread;
    uint8_t destructor_rounds;
};

/* Static TLS is safe here: a preloaded library doesn't use the reserve that dlopen needs. */
extern HIDDEN _Thread_local struct thread_local_state this_thread
    __attribute__((tls_model("initial-exec")));

bool threads_init(void);
void threads_reset_in_child(void);
/* Returns the calling thread's state, creating it if need be; or NULL. Set `is_inside` first. */
struct thread *thread_attach(void);
/* The top of the stack that the calling thread started on. */
uintptr_t thread_stack_top(void);
void threads_stop_sampling(void);
/* Ends a wait that the thread left by a longjmp or a cancellation. */
void thread_abandon_wait(struct thread *thread);
/* Cleans up after a signal handler has jumped out of a hook. */
void thread_abandon_hook(struct thread *thread);
/* If Python is finalizing, waits for hooks that read its frames. Call it before any munmap. */
void threads_await_python_walks(void);
/* The slow half of thread_enter. */
struct thread *thread_enter_first(uint32_t task);

/* Begins a hook's work for any of `tasks`. Returns NULL if the hook should do nothing. */
static ALWAYS_INLINE struct thread *thread_enter(uint32_t tasks)
{
    struct thread *thread = this_thread.thread;

    if (this_thread.is_inside)
        return NULL;
    if (UNLIKELY(!thread || !process_is_current()))
        return thread_enter_first(tasks);
    if (!(process.tasks & tasks) || !thread->calls ||
        atomic_load_explicit(&agent.area->stopped, memory_order_relaxed))
        return NULL;
    thread->hook_task = tasks;
    thread->hook_frame = (uintptr_t)__builtin_frame_address(0);
    this_thread.is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    return thread;
}

static ALWAYS_INLINE void thread_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    this_thread.is_inside = false;
}

#endif
