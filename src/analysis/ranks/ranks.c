/* Each rank's state and time, and the ranks that are missing from the report. */
#include "analysis/ranks/communication.h"
#include "base/number_list.h"
#include "report/read/launch_tasks.h"

enum fact {
    RANK,
    HOST,
    STATE,
    EXIT_STATUS,
    DURATION,
    CPU,
    MPI,
    NCCL,
    CLOCK_ERROR,
    DETAIL,
    OTHER_COMMUNICATION,
    FACT_COUNT
};

struct rank_total {
    int64_t cpu_ns, mpi_ns, nccl_ns, other_ns;
    int64_t start_ns, end_ns, exit_status;
};

struct ranking {
    const struct summary_request *request;
    struct members members;
    struct rank_total *totals;
    bool *is_chosen;
    struct launch_tasks launch;
    uint32_t measured; /* a COLUMN_BIT for each fact that any rank has */
};

static bool add_exchange(void *context, const struct exchange *exchange)
{
    struct ranking *ranking = context;
    struct rank_total *total = &ranking->totals[exchange->member];
    enum fact fact = !exchange->is_kernel ? MPI : exchange->is_nccl ? NCCL : OTHER_COMMUNICATION;
    int64_t *sum_ns = fact == MPI    ? &total->mpi_ns
                      : fact == NCCL ? &total->nccl_ns
                                     : &total->other_ns;

    *sum_ns =
        value_add(MAX(*sum_ns, 0), filter_overlap_ns(&ranking->request->filter, exchange->start_ns,
                                                     exchange->duration_ns));
    ranking->measured |= COLUMN_BIT(fact);
    return true;
}

static void add_samples(struct ranking *ranking)
{
    uint32_t cpu = report_name(ranking->request->report, "cpu");
    struct events samples =
        events_of(ranking->request->report, &ranking->request->filter, TABLE_SAMPLES,
                  COLUMN_BITS(SAMPLE_THREAD, SAMPLE_KIND, SAMPLE_WEIGHT_NS));

    while (events_next(&samples)) {
        uint32_t member = member_of_event(&ranking->members, &samples);
        int64_t weight_ns = events_value(&samples, SAMPLE_WEIGHT_NS);

        if (member == NO_MEMBER || events_value(&samples, SAMPLE_KIND) != cpu || weight_ns < 0)
            continue;
        ranking->totals[member].cpu_ns =
            value_add(MAX(ranking->totals[member].cpu_ns, 0), weight_ns);
        ranking->measured |= COLUMN_BIT(CPU);
    }
}

/*
 * A rank that has a source to itself takes its times and status from the source. Any other rank
 * takes them from its first process.
 */
static void add_lives(struct ranking *ranking)
{
    const struct report *report = ranking->request->report;

    for (size_t i = 0; i < ranking->members.all.count; i++) {
        const struct member *member = &ranking->members.all.items[i];
        const struct report_source *source = report_source(report, member->source);
        const struct report_process *process = report_process(report, member->process);
        struct rank_total *total = &ranking->totals[i];

        *total =
            (struct rank_total){VALUE_NULL,       VALUE_NULL,     VALUE_NULL,         VALUE_NULL,
                                source->start_ns, source->end_ns, source->exit_status};
        if (source->rank != member->rank) {
            total->start_ns = MAX(process->start_ns, source->start_ns);
            total->end_ns = process->end_ns == VALUE_NULL ? source->end_ns : process->end_ns;
            total->exit_status = process->exit_status;
        }
        ranking->measured |= source->clock_error_ns != VALUE_NULL ? COLUMN_BIT(CLOCK_ERROR) : 0;
    }
}

/* People get all missing ranks in one row, and programs a row for each. */
static void write_missing(const struct ranking *ranking)
{
    const struct launch_tasks *launch = &ranking->launch;
    struct cell cells[FACT_COUNT] = {
        [STATE] = cell_text(launch->has_inner_ranks ? "missing task" : "missing"),
        [DETAIL] = cell_text(launch->cause.message)};
    struct number_list list = {0};

    for (int64_t task = -1; (task = launch_tasks_next_missing(launch, task + 1)) >= 0;) {
        if (filter_names_a_process(&ranking->request->filter) ||
            !filter_has_rank(&ranking->request->filter, task))
            continue;
        cells[RANK] = cell_integer(task);
        if (ranking->request->for_people)
            number_list_add(&list, task);
        else
            summary_row(ranking->request, cells);
    }
    if (list.count > 0) {
        cells[RANK] = cell_text(number_list_finish(&list));
        summary_row(ranking->request, cells);
    }
    report_free_text(ranking->request->report, &list.text);
}

static void write_present(const struct ranking *ranking, bool are_troubled)
{
    for (size_t i = 0; i < ranking->members.all.count; i++) {
        const struct member *member = &ranking->members.all.items[i];
        const struct report_source *source =
            report_source(ranking->request->report, member->source);
        const struct rank_total *total = &ranking->totals[i];
        struct cell cells[FACT_COUNT] = {
            [RANK] = cell_integer(member->rank),
            [HOST] = summary_name(ranking->request, source->host),
            [STATE] = cell_text(source->complete ? "complete" : "incomplete"),
            [EXIT_STATUS] = cell_integer(total->exit_status),
            [DURATION] =
                cell_integer(filter_overlap_ns(&ranking->request->filter, total->start_ns,
                                               value_subtract(total->end_ns, total->start_ns))),
            [CPU] = cell_integer(total->cpu_ns),
            [MPI] = cell_integer(total->mpi_ns),
            [NCCL] = cell_integer(total->nccl_ns),
            [OTHER_COMMUNICATION] = cell_integer(total->other_ns),
            [CLOCK_ERROR] = cell_integer(source->clock_error_ns),
        };

        if (ranking->is_chosen[i] && are_troubled == (!source->complete || total->exit_status > 0))
            summary_row(ranking->request, cells);
    }
}

/* A brief table is left empty for a single rank, unless other ranks are missing. */
static bool has_rows(const struct ranking *ranking)
{
    return !ranking->request->brief || ranking->members.all.count > 1 ||
           (launch_tasks_next_missing(&ranking->launch, 0) >= 0 &&
            report_source(ranking->request->report, 0)->is_gathered);
}

static void write_ranks(struct ranking *ranking)
{
    static const struct column columns[FACT_COUNT] = {
        [RANK] = {"rank", STYLE_PLAIN},
        [HOST] = {"host", STYLE_NAME},
        [STATE] = {"state", STYLE_PLAIN},
        [EXIT_STATUS] = {"exit_status", STYLE_PLAIN},
        [DURATION] = {"duration_ns", STYLE_DURATION},
        [CPU] = {"cpu_ns", STYLE_DURATION},
        [MPI] = {"mpi_ns", STYLE_DURATION},
        [NCCL] = {"nccl_ns", STYLE_DURATION},
        [OTHER_COMMUNICATION] = {"other_communication_ns", STYLE_DURATION},
        [CLOCK_ERROR] = {"clock_error_ns", STYLE_DURATION},
        [DETAIL] = {"detail", STYLE_PROSE},
    };
    const uint32_t optional = COLUMN_BIT(CPU) | COLUMN_BIT(MPI) | COLUMN_BIT(NCCL) |
                              COLUMN_BIT(OTHER_COMMUNICATION) | COLUMN_BIT(CLOCK_ERROR) |
                              COLUMN_BIT(DETAIL);
    bool lacks_some = launch_tasks_next_missing(&ranking->launch, 0) >= 0;

    /* A brief table needs no `detail`, as a warning has given the cause. */
    ranking->measured |= lacks_some && !ranking->request->brief ? COLUMN_BIT(DETAIL) : 0;
    summary_begin(ranking->request, columns, FACT_COUNT, optional & ~ranking->measured);
    if (!has_rows(ranking))
        return;
    write_missing(ranking);
    write_present(ranking, true);
    write_present(ranking, false);
}

static void summarize_ranks(const struct summary_request *request)
{
    struct ranking ranking = {request};
    /* Read earlier exchanges too, or one that began just before the span would look like work. */
    const struct summary_request earlier = {
        request->report, filter_over(&request->filter, INT64_MIN, request->filter.to_ns)};

    if (members_load(&ranking.members, request->report)) {
        ranking.totals = calloc(ranking.members.all.count + 1, sizeof *ranking.totals);
        ranking.is_chosen = members_chosen(&ranking.members, request->report, &request->filter);
    }
    if (report_allocated(request->report,
                         ranking.totals && ranking.is_chosen &&
                             launch_tasks_load(&ranking.launch, request->report))) {
        add_lives(&ranking);
        if (has_rows(&ranking) && ranking.members.all.count > 0) {
            add_samples(&ranking);
            exchanges_visit_calls(&earlier, &ranking.members, add_exchange, &ranking);
            exchanges_visit_kernels(&earlier, &ranking.members, add_exchange, &ranking);
        }
        write_ranks(&ranking);
    }
    map_free(&ranking.launch.present);
    free(ranking.totals);
    free(ranking.is_chosen);
    members_free(&ranking.members);
}

const struct summary ranks_summary = {
    .name = "ranks",
    .help = "each rank's time and fate, and those that are missing",
    .title = "Ranks",
    .write = summarize_ranks,
    .is_default = true,
};
