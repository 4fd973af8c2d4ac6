#include "record/job.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "os/proc.h"
#include "remote/crypto.h"
#include "report/format/schema.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

enum launcher { TORCHRUN, OPEN_MPI, PMIX, PMI, SLURM, NO_LAUNCHER };

/* In order of precedence. When mpirun runs inside a Slurm job, Slurm's ranks are wrong. */
static const struct {
    const char *rank, *count;
} launchers[] = {
    [TORCHRUN] = {"RANK", "WORLD_SIZE"},
    [OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    [PMIX] = {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    [PMI] = {"PMI_RANK", "PMI_SIZE"},
    [SLURM] = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

/* `environment` is from proc_environment, or NULL for our own. An empty value counts as unset. */
static const char *look_up(struct buffer *environment, const char *name)
{
    const char *value = environment ? proc_environment_value(environment, name) : getenv(name);

    return value && *value ? value : NULL;
}

static const char *first_set(const char *const *names)
{
    while (*names && !look_up(NULL, *names))
        names++;
    return *names ? getenv(*names) : NULL;
}

static int64_t number_in(struct buffer *environment, const char *name)
{
    const char *value = look_up(environment, name);
    int64_t number;

    return value && text_to_integer(value, &number) && number >= 0 ? number : VALUE_NULL;
}

/* Other programs set RANK too, and a Slurm batch script has SLURM_PROCID without being a rank. */
static bool is_launched_by(struct buffer *environment, enum launcher launcher)
{
    const char *kind = launcher == SLURM ? look_up(environment, "ENVIRONMENT") : NULL;

    if (launcher == TORCHRUN && !look_up(environment, "LOCAL_RANK"))
        return false;
    if (kind && strcmp(kind, "BATCH") == 0 && !look_up(environment, launchers[SLURM].count))
        return false;
    return look_up(environment, launchers[launcher].rank);
}

static enum launcher find_launcher(struct buffer *environment)
{
    enum launcher launcher = 0;

    while (launcher < NO_LAUNCHER && !is_launched_by(environment, launcher))
        launcher++;
    return launcher;
}

static struct rank rank_by(struct buffer *environment, enum launcher launcher)
{
    struct rank rank = {VALUE_NULL, VALUE_NULL};

    if (launcher != NO_LAUNCHER)
        rank.number = number_in(environment, launchers[launcher].rank);
    if (rank.number != VALUE_NULL &&
        number_in(environment, launchers[launcher].count) > rank.number)
        rank.count = number_in(environment, launchers[launcher].count);
    return rank;
}

struct rank job_rank_of_process(int pid)
{
    struct buffer environment = {0};
    struct rank rank =
        rank_by(&environment,
                proc_environment(pid, &environment) ? find_launcher(&environment) : NO_LAUNCHER);

    buffer_free(&environment);
    return rank;
}

/* Identifies the launch by a hash, so that the report does not hold the variables' values. */
static int64_t find_run(enum launcher launcher, struct rank rank)
{
    struct rank of_slurm = rank_by(NULL, SLURM);
    bool is_step = of_slurm.number == rank.number && of_slurm.count == rank.count;
    const char *const *names =
        launcher == TORCHRUN ? NAMES("TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT")
        : launcher == OPEN_MPI || !is_step ? NAMES("PMIX_NAMESPACE")
                                           : NAMES("SLURM_STEP_ID", "SLURM_JOB_ID");
    struct buffer values = {0};

    for (; *names && look_up(NULL, *names); names++)
        buffer_printf(&values, "%s,", getenv(*names));

    int64_t run = values.size > 0 ? crypto_fingerprint(values.bytes, values.size) : VALUE_NULL;

    buffer_free(&values);
    return run;
}

struct job job_from_environment(void)
{
    const char *local = first_set(NAMES("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                        "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"));
    enum launcher launcher = find_launcher(NULL);
    struct job job = {
        .id = first_set(NAMES("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")),
        .rank = rank_by(NULL, launcher),
        .local_ranks = local ? strtoll(local, NULL, 10) : 1,
    };

    job.run = job.rank.number == VALUE_NULL ? VALUE_NULL : find_run(launcher, job.rank);
    job.restarts = launcher == TORCHRUN ? number_in(NULL, "TORCHELASTIC_RESTART_COUNT") : 0;
    job.local_ranks = MAX(job.local_ranks, 1);
    gethostname(job.host, sizeof job.host - 1);
    return job;
}

/* On entry, `*next` points just past "%q". On return, it points past the closing brace. */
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
            buffer_printf(out, "%" PRId64, MAX(job->rank.number, 0));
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
