#include "analysis/device/idle_attribution.h"

#include "base/text.h"

static bool is_untraced(const struct report *report, const struct situation *in)
{
    return in->state <= HOST_RUNNING && !in->stack && !in->call &&
           (!in->ranges || range_name_is_iteration(report_text(
                               report, report_stack_frame(report, in->ranges)->function)));
}

/* Some imported traces have MPI's calls as ranges. */
static bool is_in_mpi(const struct report *report, const struct situation *in, uint32_t mpi)
{
    const char *range = report_text(report, report_stack_frame(report, in->ranges)->function);

    return in->api == mpi || (range && text_starts_with(range, "MPI_"));
}

struct host_activity host_activity_find(const struct idle_attribution *attribution,
                                        struct report *report, size_t place, enum phase phase,
                                        enum cause cause)
{
    const struct situation wanted = {(uint32_t)place, phase, cause};
    const struct idle_share *all =
        cause == CAUSE_SYNC ? attribution->syncs.items : attribution->all.items;
    size_t count = cause == CAUSE_SYNC ? attribution->syncs.count : attribution->all.count;
    uint32_t mpi = report_name(report, API_MPI);
    struct name_totals functions = {0}, ranges = {0}, calls = {0};
    struct host_activity where = {0};

    for (size_t i = array_lower_bound(all, count, sizeof *all, &wanted, situation_compare);
         i < count && situation_compare(&all[i].in, &wanted) == 0; i++) {
        const struct situation *in = &all[i].in;
        int64_t idle_ns = all[i].idle_ns;

        name_totals_add(&functions,
                        idle_attribution_origin(attribution, report, in->stack)->function, idle_ns);
        name_totals_add(&calls, in->call, idle_ns);
        ranges_add_to_totals(&ranges, report, in->ranges, idle_ns);
        where.blocked_ns += in->state == HOST_WAITING && !in->call ? idle_ns : 0;
        where.ready_ns += in->state == HOST_READY ? idle_ns : 0;
        where.untraced_ns += is_untraced(report, in) ? idle_ns : 0;
        where.mpi_ns += is_in_mpi(report, in, mpi) ? idle_ns : 0;
    }
    where.function = name_totals_largest(&functions);
    where.range = name_totals_innermost(&ranges);
    where.call = name_totals_largest(&calls);
    report_allocated(report, name_totals_finish(&functions));
    report_allocated(report, name_totals_finish(&ranges));
    report_allocated(report, name_totals_finish(&calls));
    return where;
}
