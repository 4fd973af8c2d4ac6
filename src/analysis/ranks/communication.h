/*
 * Visits the exchanges of a job. An exchange is any time that a rank spends communicating: an MPI
 * call, a kernel or range that is a whole operation of another library, or a wait within gloo.
 */
#ifndef KYMOPROF_ANALYSIS_RANKS_COMMUNICATION_H
#define KYMOPROF_ANALYSIS_RANKS_COMMUNICATION_H

#include "analysis/common/iterations.h"
#include "analysis/ranks/members.h"

struct exchange {
    uint32_t member, name;
    bool is_kernel;                  /* a kernel, range or wait, rather than an MPI call */
    bool is_nccl, is_point_to_point; /* set only with `is_kernel` */
    bool is_rooted, is_of_main_thread;
    bool is_own_work;   /* MPI file I/O that involves no other rank */
    bool is_unfinished; /* its duration then runs to the end of its source */
    int64_t start_ns, duration_ns;
    int64_t communicator, collective, rank_count; /* set only for MPI calls; may be VALUE_NULL */
};

#define MPI_FILE_PREFIX "MPI_File_"

/* Of MPI calls, only the main thread's count: another thread may listen while the rank works. */
static inline bool exchange_holds_up_its_rank(const struct exchange *exchange)
{
    return exchange->is_kernel || (exchange->is_of_main_thread && !exchange->is_own_work);
}

/* Receives one exchange. Returns false when memory runs out. */
typedef bool exchange_taker(void *context, const struct exchange *exchange);

typedef void exchange_visitor(struct report *report, const struct filter *filter,
                              const struct members *members, exchange_taker *take, void *context);

exchange_visitor exchanges_visit_calls, exchanges_visit_kernels;

/*
 * Sets `busy_ns` of iterations that are sorted by series; an unfinished one gets VALUE_NULL. Busy
 * time is an iteration's length minus the time in which its rank communicates. Lengths alone would
 * hide a slow rank, as the other ranks wait for it and take just as long.
 */
void iterations_measure_busy(struct iterations *iterations, struct report *report);

#endif
