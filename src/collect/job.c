#include "collect/job.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "report/schema.h"

static const char *first_set(const char *const *names)
{
    for (; *names; names++) {
        const char *value = getenv(*names);

        if (value && *value)
            return value;
    }
    return NULL;
}

/* A batch script has SLURM_PROCID too, but only srun's tasks are ranks. */
static bool is_slurm_task(void)
{
    const char *environment = getenv("ENVIRONMENT");

    return getenv("SLURM_STEP_NUM_TASKS") || !environment || strcmp(environment, "BATCH") != 0;
}

/* The innermost launcher comes first: under mpirun in an allocation, Slurm's numbers are wrong. */
static int64_t find_rank(void)
{
    const char *value = getenv("LOCAL_RANK") ? getenv("RANK") : NULL; /* torchrun sets both */
    int64_t rank;

    if (!value)
        value = first_set((const char *[]){"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", NULL});
    if (!value && is_slurm_task())
        value = getenv("SLURM_PROCID");
    return value && text_to_integer(value, &rank) && rank >= 0 ? rank : VALUE_NULL;
}

struct job job_from_environment(void)
{
    const char *local =
        first_set((const char *[]){"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                   "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE", NULL});
    struct job job = {
        .id = first_set((const char *[]){"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", NULL}),
        .rank = find_rank(),
        .local_ranks = local ? strtoll(local, NULL, 10) : 1,
    };

    job.local_ranks = MAX(job.local_ranks, 1);
    gethostname(job.host, sizeof job.host - 1);
    return job;
}

/* `*next` is just past "%q", and is left past the closing brace. */
static bool expand_variable(const char *pattern, const char **next, struct buffer *out,
                            struct error *err)
{
    const char *close = strchr(*next, '}');

    if (**next != '{' || !close)
        return error_set(err, "in the name %s, %%q needs a variable in braces, as in %%q{USER}",
                         pattern);

    char *name = strndup(*next + 1, (size_t)(close - *next - 1));
    const char *value = name ? getenv(name) : NULL;

    if (value)
        buffer_add_text(out, value);
    else
        error_set(err, "the name %s uses the variable %s, which is not set", pattern,
                  name ? name : "");
    free(name);
    *next = close + 1;
    return value != NULL;
}

bool job_expand_name(const struct job *job, const char *pattern, int number, struct buffer *out,
                     bool *numbered, struct error *err)
{
    out->size = 0;
    *numbered = false;
    for (const char *next = pattern; *next;) {
        if (*next != '%') {
            buffer_add(out, next++, 1);
            continue;
        }
        next += 2;
        switch (next[-1]) {
        case '%':
            buffer_add_text(out, "%");
            break;
        case 'h':
            buffer_add_text(out, job->host);
            break;
        case 'p':
            buffer_printf(out, "%d", (int)getpid());
            break;
        case 'r':
            buffer_printf(out, "%" PRId64, job->rank == VALUE_NULL ? 0 : job->rank);
            break;
        case 'j':
            buffer_add_text(out, job->id ? job->id : "0");
            break;
        case 'n':
            buffer_printf(out, "%d", number);
            *numbered = true;
            break;
        case 'q':
            if (!expand_variable(pattern, &next, out, err))
                return false;
            break;
        default:
            return error_set(err,
                             "the name %s has an unknown %% pattern; use %%h, %%p, %%r, %%j, "
                             "%%n or %%q{VAR}, and %%%% for a percent sign",
                             pattern);
        }
    }
    return !out->failed || error_no_memory(err);
}
