/* Hooks both the MPI_ and the PMPI_ name of each function, as Fortran's bindings call PMPI_. */
#include <unistd.h>

#include "agent/hooking/next.h"
#include "agent/thread_ring.h"
#include "collectors/mpi/inside/call.h"
#include "inject/plan.h"

/* This is MPI_ERR_OTHER in Open MPI, and some error code in every other MPI. */
enum { NO_SUCH_FUNCTION = 16 };

/* The stack frame of the call being traced, so that MPI's nested calls to itself are skipped. */
static _Thread_local uintptr_t traced_frame __attribute__((tls_model("initial-exec")));
static atomic_bool is_started, is_recording;

/*
 * A program may look up MPI's names to learn whether it has MPI, so our hooks are withdrawn if no
 * MPI is loaded. Under a launcher the hooks stay, as MPI may be loaded later.
 */
static __attribute__((constructor)) void start(void)
{
    if (!environment_is_rank(environ))
        next_find_all();
    weak_references_undo();
}

/* Runs at the first MPI call. By then the MPI library is present, even if it was loaded late. */
static void start_recording(void)
{
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;

    agent.ring_kind = OWN_RING_KIND(FROM_MPI);
    is_recording = agent_start();
    if (atomic_flag_test_and_set(&is_taken))
        return;
    weak_withdraw_missing();
    if (is_recording)
        polls_prepare();
    is_started = true;
}

static int dispatch(enum mpi_function function, mpi_function **real, const char *name,
                    const void *caller, uintptr_t words[MAX_ARGUMENTS])
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

    if (UNLIKELY(!*real) && !(*real = library_find(name, caller)))
        return NO_SUCH_FUNCTION;
    if (UNLIKELY(!atomic_load_explicit(&is_started, memory_order_acquire)))
        start_recording();
    /* Skip nested calls. If `traced_frame` is deeper than ours, an exception left it stale. */
    if (frame < traced_frame || !is_recording)
        return call_through(*real, words);
    traced_frame = frame;

    int result = call_trace(function, *real, words);

    traced_frame = 0;
    return result;
}

/*
 * `next_NAME` only tells whether any library has the function. It is never called, as it may be a
 * stub in a library that was opened privately.
 */
#define HOOK(symbol, function)                                                                     \
    NEXT_SYMBOL(mpi_function, symbol, #symbol);                                                    \
    EXPORTED mpi_function symbol;                                                                  \
    int symbol(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,       \
               uintptr_t g, uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k, uintptr_t l,       \
               uintptr_t m, uintptr_t n)                                                           \
    {                                                                                              \
        static mpi_function *real;                                                                 \
                                                                                                   \
        return dispatch(function, &real, #symbol, __builtin_return_address(0),                     \
                        (uintptr_t[]){a, b, c, d, e, f, g, h, i, j, k, l, m, n});                  \
    }
#define HOOKS(name, role, letters)                                                                 \
    HOOK(MPI_##name, MPI_FUNCTION_##name)                                                          \
    HOOK(PMPI_##name, MPI_FUNCTION_##name)

MPI_FUNCTIONS(HOOKS)
