#include "compat/nsys/summaries.h"

#include "command/dialect.h"
#include "compat/common/gpu_queries.h"

#define LONG_OPERATION                                                                             \
    OPERATION("Host-to-Device", "Device-to-Host", "Device-to-Device", "Host-to-Host",              \
              "Peer-to-Peer")
#define RANGE_LABEL "coalesce(domain, '') || ':' || coalesce(name, '') AS name"
#define CATEGORISED_WORK                                                                           \
    "SELECT duration_ns, 'CUDA_KERNEL' AS category, name FROM kernels UNION ALL "                  \
    "SELECT duration_ns, 'MEMORY_OPER', " LONG_OPERATION " FROM transfers"

/* clang-format off */
#define SPREAD(kind)                                                                               \
    {"Avg", "mean", kind}, {"Med", "median", kind}, {"Min", "min", kind}, {"Max", "max", kind},    \
    {"StdDev", "deviation", kind}
#define TIMES(counted, ...)                                                                        \
    FIELDS({"Time", "share_percent", FIELD_PERCENT}, {"Total Time", "total", FIELD_TIME},          \
           {counted, "count"}, SPREAD(FIELD_TIME), __VA_ARGS__)
#define SPAN {"Start", "start_ns", FIELD_TIME}, {"Duration", "duration_ns", FIELD_TIME}

static const struct nsys_summary nsys_summaries[] = {
    {"cuda_api_sum", "cudaapisum", "CUDA API Summary",
     TIMES("Num Calls", {"Name", "name"}),
     "SELECT duration_ns, name FROM calls WHERE " IS_CUDA_CALL},
    {"cuda_api_gpu_sum", "apigpusum", "CUDA Summary (API/Kernels/MemOps)",
     TIMES("Instances", {"Category", "category"}, {"Operation", "name", FIELD_FUNCTION}),
     CATEGORISED_WORK " UNION ALL SELECT duration_ns, 'CUDA_API', name FROM calls WHERE " IS_CUDA_CALL},
    {"cuda_api_trace", "cudaapitrace", "CUDA API Trace",
     FIELDS(SPAN, {"Name", "name"}, {"Result"}, {"CorrID", "correlation"}, {"Pid", "pid"},
            {"Tid", "tid"}, {"T-Pri"}, {"Thread Name", "thread"}),
     "SELECT start_ns, duration_ns, calls.name, correlation, calls.pid, tid, threads.name AS thread"
     " FROM calls LEFT JOIN (SELECT process, tid, max(name) AS name FROM threads GROUP BY 1, 2)"
     " AS threads USING (process, tid) WHERE " IS_CUDA_CALL " ORDER BY start_ns",
     .is_trace = true},
    {"cuda_gpu_kern_sum", "gpukernsum", "CUDA GPU Kernel Summary",
     TIMES("Instances", {"Name", "name", FIELD_FUNCTION}),
     "SELECT duration_ns, name FROM kernels"},
    {"cuda_gpu_kern_gb_sum", "gpukerngbsum", "CUDA GPU Kernel/Grid/Block Summary",
     TIMES("Instances", {"GridXYZ", "grid"}, {"BlockXYZ", "block"}, {"Name", "name", FIELD_FUNCTION}),
     "SELECT duration_ns, grid_x || ' ' || grid_y || ' ' || grid_z AS grid,"
     " block_x || ' ' || block_y || ' ' || block_z AS block, name FROM kernels"},
    {"cuda_gpu_mem_size_sum", "gpumemsizesum", "CUDA GPU MemOps Summary (by Size)",
     FIELDS({"Total", "total", FIELD_SIZE}, {"Count", "count"}, SPREAD(FIELD_SIZE),
            {"Operation", "name"}),
     "SELECT bytes, " LONG_OPERATION " AS name FROM transfers"},
    {"cuda_gpu_mem_time_sum", "gpumemtimesum", "CUDA GPU MemOps Summary (by Time)",
     TIMES("Count", {"Operation", "name"}),
     "SELECT duration_ns, " LONG_OPERATION " AS name FROM transfers"},
    {"cuda_gpu_sum", "gpusum", "CUDA GPU Summary (Kernels/MemOps)",
     TIMES("Instances", {"Category", "category"}, {"Operation", "name", FIELD_FUNCTION}),
     CATEGORISED_WORK},
    {"cuda_gpu_trace", "gputrace", "CUDA GPU Trace",
     FIELDS(SPAN, {"CorrId", "correlation"},
            {"GrdX", "grid_x"}, {"GrdY", "grid_y"}, {"GrdZ", "grid_z"},
            {"BlkX", "block_x"}, {"BlkY", "block_y"}, {"BlkZ", "block_z"},
            {"Reg/Trd", "registers_per_thread"}, {"StcSMem", "static_shared_bytes", FIELD_SIZE},
            {"DymSMem", "dynamic_shared_bytes", FIELD_SIZE}, {"Bytes", "bytes", FIELD_SIZE},
            {"Throughput", "rate", FIELD_RATE}, {"SrcMemKd", "read"}, {"DstMemKd", "written"},
            {"Device", "device_label"}, {"Ctx"}, {"GreenCtx"}, {"Strm", "stream"},
            {"Name", "name", FIELD_FUNCTION}),
     GPU_TRACE("", GPU_WORK(LONG_OPERATION)),
     .is_trace = true},
    {"nvtx_sum", "nvtxsum", "NVTX Range Summary",
     TIMES("Instances", {"Style", "style"}, {"Range", "name"}),
     "SELECT duration_ns, CASE style WHEN 'push' THEN 'PushPop' ELSE 'StartEnd' END AS style, "
     RANGE_LABEL " FROM ranges WHERE ranges.style IN ('push', 'start')"},
    {"nvtx_pushpop_sum", "nvtxppsum", "NVTX Push/Pop Range Summary",
     TIMES("Instances", {"Range", "name"}),
     "SELECT duration_ns, " RANGE_LABEL " FROM ranges WHERE style = 'push'"},
    {"nvtx_startend_sum", "nvtxsesum", "NVTX Start/End Range Summary",
     TIMES("Instances", {"Range", "name"}),
     "SELECT duration_ns, " RANGE_LABEL " FROM ranges WHERE style = 'start'"},
    {"osrt_sum", "osrtsum", "OS Runtime Summary",
     TIMES("Num Calls", {"Name", "name"}),
     "SELECT duration_ns, name FROM calls WHERE api IN ('" KIND_WAIT "', 'os')"
     " AND (process, tid) NOT IN (SELECT process, tid FROM threads WHERE name = 'kymoprof-flush')"},
};
/* clang-format on */

/* Tables of nsys that we lack, each with our summary that answers the same question. */
static const char *const counterparts[][2] = {
    {"nvtx_gpu_proj_sum nvtx_gpu_proj_trace nvtx_kern_sum nvtxgpuproj nvtxkernsum", "gpu-ranges"},
    {"cuda_kern_exec_sum cuda_kern_exec_trace kernexecsum kernexectrace", "launches"},
    {"mpi_event_sum mpi_msg_size_sum", "calls"},
};

static const char *summary_name_at(int index)
{
    return (size_t)index < COUNT_OF(nsys_summaries) ? nsys_summaries[index].name : NULL;
}

const struct nsys_summary *nsys_summary_find(struct slice name, struct error *err)
{
    struct slice arguments = slice_after(name, ":");
    char typed[64];

    if (arguments.size > 0) {
        error_set(err, "the report %.*s can't be honoured; leave out :%.*s", SLICE_SHOWN(name),
                  SLICE_SHOWN(arguments));
        return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(nsys_summaries); i++) {
        if (slice_is(name, nsys_summaries[i].old_name))
            return &nsys_summaries[i];
    }
    snprintf(typed, sizeof typed, "%.*s", SLICE_SHOWN(name));
    for (size_t i = 0; i < COUNT_OF(counterparts); i++) {
        if (word_is_among(name, counterparts[i][0], ' ')) {
            error_set(err, "there is no report '%s' here; the nearest is `kymoprof stats -r %s`",
                      typed, counterparts[i][1]);
            return NULL;
        }
    }

    int index = choose_name(typed, summary_name_at, "report", err);

    return index < 0 ? NULL : &nsys_summaries[index];
}

bool nsys_style(struct vendor_style *style, struct slice format, const char *time_unit,
                struct error *err)
{
    static const struct {
        const char *names;
        struct notation notation;
    } time_units[] = {
        {"ns nsec nanoseconds", {"ns", 1, 1}},
        {"us usec microseconds", {"us", 1e3, 3}},
        {"ms msec milliseconds", {"ms", 1e6, 4}},
        {"s sec seconds", {"s", 1e9, 6}},
    };

    *style = (struct vendor_style){
        .format = slice_is(format, "json")                ? &json_format
                  : word_is_among(format, "csv tsv", ' ') ? &csv_format
                                                          : &text_format,
        .punctuation = {LAYOUT_RULED, .separator = slice_is(format, "tsv") ? '\t' : ','},
        .has_units_in_headings = true,
        .notations = {[FIELD_PERCENT] = {"%", 1, 1},
                      [FIELD_SIZE] = {"MB", 1e6, 3},
                      [FIELD_RATE] = {"MB/s", 1e6, 3}},
    };
    for (size_t i = 0; i < COUNT_OF(time_units); i++) {
        if (word_is_among(slice_of(time_unit ? time_unit : "ns"), time_units[i].names, ' '))
            style->notations[FIELD_TIME] = time_units[i].notation;
    }
    if (!style->notations[FIELD_TIME].unit)
        return error_set(err, "--timeunit takes nsec, usec, msec or sec, not '%s'", time_unit);
    return word_is_among(format, "column table csv tsv json", ' ') ||
           error_set(err, "--format takes column, table, csv, tsv or json, not '%.*s'",
                     SLICE_SHOWN(format));
}

bool nsys_summary_print(const struct nsys_summary *summary, struct report *report,
                        const struct vendor_style *style, bool is_asked, FILE *out,
                        struct error *err)
{
    struct vendor_table table;
    char title[128];

    snprintf(title, sizeof title, "\n ** %s (%s):\n\n", summary->title, summary->name);
    vendor_table_begin(&table, out, style, summary->fields);
    table.title = title;

    bool ok = summary->is_trace ? vendor_table_add_query(&table, report, summary->query, err)
                                : vendor_table_add_distribution(&table, report, summary->name,
                                                                summary->query, err);

    if (ok && is_asked && table.row_count == 0)
        report_warn(report, "%s has no rows; `kymoprof stats -r coverage` tells what was recorded",
                    summary->name);
    return vendor_table_end(&table, ok, err);
}

void nsys_summaries_add_help(struct buffer *out)
{
    buffer_add_text(out, "\nReports, and their old names:\n");
    for (size_t i = 0; i < COUNT_OF(nsys_summaries); i++)
        buffer_printf(out, "  %-22s %s\n", nsys_summaries[i].name, nsys_summaries[i].old_name);
}
