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
    struct cell times[FACT_COUNT]; /* only CPU, MPI, NCCL and OTHER_COMMUNICATION are set */
    int64_t start_ns, end_ns, exit_status;
};

struct ranking {
    const struct summary_request *request;
    struct members members;
    struct rank_total *totals;
    struct launch_tasks launch;
    uint32_t measured; /* a COLUMN_BIT for each fact that any rank has */
};

static void add_time(struct ranking *ranking, uint32_t member, enum fact fact, int64_t time_ns)
{
    struct cell *sum = &ranking->totals[member].times[fact];

    *sum = cell_integer(value_add(MAX(sum->integer, 0), time_ns));
    ranking->measured |= COLUMN_BIT(fact);
}

static bool add_exchange(void *context, const struct exchange *exchange)
{
    struct ranking *ranking = context;

    add_time(
        ranking, exchange->member,
        !exchange->is_kernel ? MPI
        : exchange->is_nccl  ? NCCL
                             : OTHER_COMMUNICATION,
        filter_overlap_ns(&ranking->request->filter, exchange->start_ns, exchange->duration_ns));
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

        if (member != NO_MEMBER && events_value(&samples, SAMPLE_KIND) == cpu && weight_ns >= 0)
            add_time(ranking, member, CPU, weight_ns);
    }
}

/* Takes each rank's start, end and exit status from its own source, or else its first process. */
static void add_lives(struct ranking *ranking)
{
    const struct report *report = ranking->request->report;

    for (size_t i = 0; i < ranking->members.all.count; i++) {
        const struct member *member = &ranking->members.all.items[i];
        const struct report_source *source = report_source(report, member->source);
        const struct report_process *process = report_process(report, member->process);
        struct rank_total *total = &ranking->totals[i];

        *total =
            (struct rank_total){.start_ns = source->start_ns, source->end_ns, source->exit_status};
        if (source->rank != member->rank) {
            total->start_ns = MAX(process->start_ns, source->start_ns);
            total->end_ns = process->end_ns == VALUE_NULL ? source->end_ns : process->end_ns;
            total->exit_status = process->exit_status;
        }
        ranking->measured |= source->clock_error_ns != VALUE_NULL ? COLUMN_BIT(CLOCK_ERROR) : 0;
    }
}

/* Writes the missing ranks: all in one row for people, or one row each for programs. */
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
            [CPU] = total->times[CPU],
            [MPI] = total->times[MPI],
            [NCCL] = total->times[NCCL],
            [OTHER_COMMUNICATION] = total->times[OTHER_COMMUNICATION],
            [CLOCK_ERROR] = cell_integer(source->clock_error_ns),
        };

        if (member->is_chosen && are_troubled == (!source->complete || total->exit_status > 0))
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

    /* `detail` says why ranks are missing. A brief table omits it, as a warning says the same. */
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
    /* Read earlier exchanges too, or one that reaches into the span would count as work. */
    struct filter earlier = filter_over(&request->filter, INT64_MIN, request->filter.to_ns);

    if (members_load(&ranking.members, request->report, &request->filter))
        ranking.totals = calloc(ranking.members.all.count + 1, sizeof *ranking.totals);
    if (report_allocated(request->report,
                         ranking.totals && launch_tasks_load(&ranking.launch, request->report))) {
        add_lives(&ranking);
        if (has_rows(&ranking) && ranking.members.all.count > 0) {
            add_samples(&ranking);
            exchanges_visit_calls(request->report, &earlier, &ranking.members, add_exchange,
                                  &ranking);
            exchanges_visit_kernels(request->report, &earlier, &ranking.members, add_exchange,
                                    &ranking);
        }
        write_ranks(&ranking);
    }
    map_free(&ranking.launch.present);
    free(ranking.totals);
    members_free(&ranking.members);
}

const struct summary ranks_summary = {
    .name = "ranks",
    .help = "each rank's time and fate, and those that are missing",
    .title = "Ranks",
    .write = summarize_ranks,
    .is_default = true,
};
