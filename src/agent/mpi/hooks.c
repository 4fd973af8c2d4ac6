/* Stands in front of MPI's functions, under both of their names, as Fortran's bindings call PMPI.
 */
#include <stdlib.h>

#include "agent/mpi/call.h"
#include "agent/mpi/weak.h"
#include "agent/preload/next.h"
#include "agent/thread_ring.h"

/* MPI_ERR_OTHER in Open MPI, and an error in any. */
enum { NO_SUCH_FUNCTION = 16 };

/* The frame of the call that is being traced, so that MPI's calls of itself are not. */
static _Thread_local uintptr_t traced_frame __attribute__((tls_model("initial-exec")));
static bool is_recording;

/*
 * A program may look for MPI's names to learn whether it has MPI, so ours are withdrawn where it
 * has none. Under a launcher they stay, for a library that is loaded later.
 */
static __attribute__((constructor)) void start(void)
{
    if (!getenv("PMIX_RANK") && !getenv("PMI_RANK") && !getenv("OMPI_COMM_WORLD_RANK") &&
        !getenv("PMI_ID"))
        next_find_all();
    weak_references_undo();
}

static int dispatch(enum mpi_function function, mpi_function **real, const char *name,
                    const void *caller, uintptr_t words[MAX_ARGUMENTS])
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);

    if (UNLIKELY(!*real) && !(*real = library_find(name, caller)))
        return NO_SUCH_FUNCTION;
    if (UNLIKELY(!is_recording)) {
        agent.ring_kind = RING_OF_MPI;
        is_recording = agent_start();
    }
    /* An outer frame that lies deeper than ours was left by an exception. */
    if (frame < traced_frame || !is_recording)
        return call_through(*real, words);
    traced_frame = frame;

    int result = call_trace(function, *real, words);

    traced_frame = 0;
    return result;
}

#define HOOK(symbol, function)                                                                     \
    NEXT_SYMBOL(mpi_function, symbol, #symbol);                                                    \
    EXPORTED mpi_function symbol;                                                                  \
    int symbol(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f,       \
               uintptr_t g, uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k, uintptr_t l)       \
    {                                                                                              \
        return dispatch(function, &next_##symbol, #symbol, __builtin_return_address(0),            \
                        (uintptr_t[]){a, b, c, d, e, f, g, h, i, j, k, l});                        \
    }
#define HOOKS(name, role, letters)                                                                 \
    HOOK(MPI_##name, MPI_FUNCTION_##name)                                                          \
    HOOK(PMPI_##name, MPI_FUNCTION_##name)

MPI_FUNCTIONS(HOOKS)
