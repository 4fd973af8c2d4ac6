/*
 * make_job PATH RANK PARTS: one of three ranks of a made-up training job, which has something for
 * every summary to show. PARTS is a text that holds any of these words:
 *
 *   host      samples, waits for a lock, thread states and the heap
 *   device    kernels, transfers, their calls, and power
 *   metrics   hardware counters of the kernels
 *   mpi       collectives and messages, and a drifting clock
 *   polls     runs of MPI's polls
 *   gap       a time in which the disk was full; rank 1 lost events in it
 *   secrets   a password in a command line, kept as by --keep-secrets in rank 0
 *   zoom      enough chunks of ranges and counters for one zoom level
 *   long      enough thread states for two
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "report/write/writer.h"

#define NONE VALUE_NULL
#define DATE_NS INT64_C(1767225600000000000)

enum { ITERATIONS = 12, SLOW_ITERATION = 8, NS_PER_US = 1000 };

static struct writer *writer;
static struct event_stream streams[TABLE_COUNT];
static const char *parts;
static int64_t rank, process, thread, worker, correlation;
static int64_t origin_ns = NS_PER_SECOND; /* the start of the current iteration */
static struct {
    int64_t decode, train, lock, reduce;
} stacks;

#define ROW(...) ((int64_t[MAX_COLUMNS]){__VA_ARGS__})
#define ADD_KEYED(table, key, ...)                                                                 \
    event_stream_add(&streams[table], key, ROW(__VA_ARGS__), schema_of(table)->column_count)
#define ADD(table, ...) ADD_KEYED(table, 0, __VA_ARGS__)
#define DECLARE(table, key, ...) writer_entity(writer, table, key, ROW(__VA_ARGS__))

static bool has(const char *part)
{
    return strstr(parts, part);
}

static int64_t text(const char *words)
{
    return writer_string(writer, words);
}

static int64_t us(int64_t count)
{
    return count == NONE ? NONE : count * NS_PER_US;
}

static int64_t at(int64_t offset_us)
{
    return origin_ns + us(offset_us);
}

static uint32_t call_from(int64_t stack, const char *module, const char *function, const char *file)
{
    uint32_t location =
        writer_location(writer, writer_module(writer, module, module, "ab12"), 16, function);

    writer_lines(writer, location, (struct source_line[]){{NULL, file, 10}, {"dot", "dot.h", 20}},
                 !file ? 0 : 1 + text_ends_with(file, ".cc"));
    return writer_call(writer, (uint32_t)stack, location);
}

static void declare(void)
{
    uint32_t root = call_from(0, "train.py", "main", "train.py");

    process = writer_new_key(writer);
    thread = writer_new_key(writer);
    worker = writer_new_key(writer);
    DECLARE(TABLE_PROCESSES, process, 100 + rank, 0, 0, rank, text("train"), at(0), NONE, 0);
    DECLARE(TABLE_PROCESSES, writer_new_key(writer), 200 + rank, process, 0, rank,
            text(!has("secrets") ? "loader"
                 : rank          ? "loader --password ***"
                                 : "loader --password kept"),
            at(10), at(500), 1);
    DECLARE(TABLE_PROCESSES, writer_new_key(writer), 100 + rank, 0, process, NONE, 0, NONE, NONE,
            NONE);
    DECLARE(TABLE_THREADS, thread, process, 100 + rank, text("train"), text("main"));
    DECLARE(TABLE_THREADS, worker, process, 110 + rank, text("worker"), 0);
    DECLARE(TABLE_COVERAGE, writer_new_key(writer), 0, text("cpu"), text("collected"), 0);
    DECLARE(TABLE_COVERAGE, writer_new_key(writer), 0, text("nvtx"), text("collected"), 0);
    DECLARE(TABLE_COVERAGE, writer_new_key(writer), process, text("heap"), text("partial"),
            text("2 stacks were cut"));
    stacks.decode = call_from(call_from(root, "libdata.so", "decode", "decode.c"), "libdata.so",
                              "decode", "decode.c");
    stacks.train = call_from(root, "libnet.so", "void net::train<float>(int)", "net.cc");
    stacks.lock = call_from(stacks.decode, "libc.so.6", "pthread_mutex_lock", NULL);
    stacks.reduce = call_from(root, "libmpi.so", "PMPI_Allreduce", NULL);
}

static void add_range(int64_t key, const char *name, int64_t depth, int64_t start, int64_t length)
{
    ADD_KEYED(TABLE_RANGES, key, thread, at(start), us(length), depth, 0, text(name), text("push"));
}

static void add_counter(int64_t device, const char *name, const char *unit, double value)
{
    ADD(TABLE_COUNTERS, device == NONE ? process : 0, device, at(0), text(name), text(unit),
        value_from_real(value));
}

static void add_sample(int64_t time, int64_t stack, bool is_rooted)
{
    ADD(TABLE_SAMPLES, thread, at(time), text("cpu"), us(1000), NONE, 0, stack, is_rooted);
}

static void add_host(int64_t number, int64_t length)
{
    add_sample(1000, stacks.decode, true);
    add_sample(2000, number % 3 ? stacks.decode : stacks.train, number != 4);
    add_sample(8500, rank ? stacks.train : stacks.reduce, true);
    ADD(TABLE_SAMPLES, worker, at(500), text(KIND_WAIT), us(2000), NONE, 0, stacks.lock, 1);
    ADD(TABLE_THREAD_STATES, thread, at(0), us(length - 200), text("running"), rank);
    ADD(TABLE_THREAD_STATES, thread, at(length - 200), us(200), text("ready"), NONE);
    add_counter(NONE, "heap", "bytes", 1e6 * (double)(number + 1));
    add_counter(NONE, "peak_rss", "bytes", 5e7);
}

static void add_call(const char *name, int64_t start, int64_t length)
{
    ADD(TABLE_CALLS, thread, at(start), us(length), text("cuda_runtime"), text(name), ++correlation,
        NONE, NONE, NONE, NONE, NONE, NONE);
}

static void add_kernel(const char *name, int64_t start, int64_t length, int64_t blocks)
{
    add_call("cudaLaunchKernel", start - 20, 10);
    ADD(TABLE_KERNELS, process, 0, 7, at(start), us(length), text(name), correlation, NONE, blocks,
        1, 1, 128, 1, 1, 40, 1024, 0, 0);
}

static void add_metrics(void)
{
    static const struct {
        const char *name, *unit;
        double value;
    } metrics[] = {
        {"gpu__time_duration.sum", "ns", 1.9e6},
        {"dram__bytes.sum", "Mbyte", 200},
        {"dram__bytes.sum.peak_sustained_elapsed.per_second", "Gbyte/s", 3000},
        {"sm__warps_active.avg.pct_of_peak_sustained_active", "%", 6.25},
        {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", "inst", 1e9},
        {"sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained_elapsed.per_second",
         "inst/s", 3e13},
        {"sm__ops_path_tensor_src_bf16_dst_fp32.sum", NULL, 1e6},
    };

    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        ADD(TABLE_KERNEL_METRICS, process, correlation, text("sm"), text(metrics[i].name),
            text(metrics[i].unit), value_from_real(metrics[i].value));
}

static void add_device(int64_t number)
{
    add_call("cudaMemcpy", 3000, 1000);
    ADD(TABLE_TRANSFERS, process, 0, 7, at(3100), us(800), text("h2d"), 1 << 20, correlation,
        text(MEMORY_PAGEABLE));
    add_kernel("_Z5scaleIfEvPT_i", 4100, 1900, 8);
    if (has("metrics") && number < 2)
        add_metrics();
    add_call("cudaStreamSynchronize", 4200, 1850);
    ADD(TABLE_SYNCS, process, 0, 7, at(4210), us(1830), text("stream"), correlation);
    add_kernel("add", 6700, 5, 4096);
    add_kernel("ncclDevKernel_AllReduce", 6800 + 100 * rank, 1000 - 100 * rank, 16);
    add_counter(0, "power", "W", 300 + (double)number);
    add_counter(0, "energy", "J", 3e-7 * (double)origin_ns);
    add_counter(0, "sm_clock", "MHz", number < 4 ? 1980 : 990);
    add_counter(0, "throttle_reasons", NULL, number < 4 ? 0 : 4);
    add_counter(0, "device_memory", "bytes", 8e9);
}

static void add_mpi(int64_t number)
{
    int64_t late = 750 * rank, time_ns = at(0);

    ADD(TABLE_CALLS, thread, at(8000 + late), us(1700 - late), text(API_MPI), text("MPI_Allreduce"),
        NONE, 4096, NONE, 0, number, 2, NONE);
    ADD(TABLE_MESSAGES, thread, at(7900), text(rank ? "received" : "sent"), !rank, 5, 0, 64);
    if (number % 4 == 0)
        DECLARE(TABLE_CLOCKS, writer_new_key(writer), time_ns, DATE_NS + time_ns, 1,
                DATE_NS + time_ns + rank * number * 100, 2000);
}

static void add_iteration(int64_t number)
{
    int64_t length = number == SLOW_ITERATION ? 30000 : 10000, key = writer_new_key(writer);
    char name[32];

    snprintf(name, sizeof name, "iteration %d", (int)number);
    add_range(key, name, 0, 0, NONE);
    add_range(0, "load", 2, 500, 1000);
    add_range(0, "load", 1, 10, 2900);
    if (number == SLOW_ITERATION)
        add_range(0, "checkpoint", 1, 9800, 20000);
    add_range(key, name, 0, 0, length);
    ADD(TABLE_ITERATIONS, process, NONE, NONE, number, at(0), us(length));
    if (has("host"))
        add_host(number, length);
    if (has("device"))
        add_device(number);
    if (has("mpi"))
        add_mpi(number);
    if (has("polls"))
        ADD(TABLE_CALLS, thread, at(7400), us(500), text(API_MPI), text("MPI_Test"), NONE,
            rank ? 64 : NONE, rank ? 0 : NONE, NONE, NONE, NONE, 1000 + number);
    if (has("gap") && number == SLOW_ITERATION)
        ADD_KEYED(TABLE_GAPS, 1, at(12000), us(15000), GAP_NO_SPACE, 250 * rank);
    origin_ns += us(length);
}

static void flush(void)
{
    for (size_t table = 0; table < TABLE_COUNT; table++)
        event_stream_flush(&streams[table]);
}

static void add_ending(void)
{
    ADD(TABLE_RANGES, worker, at(0), us(50), 0, text("io"), text("save"), text("start"),
        text("model.pt"));
    ADD(TABLE_RANGES, thread, at(5), 0, 0, 0, text("done"), text("mark"));
    add_range(writer_new_key(writer), "shutdown", 0, 10, NONE);
    if (has("host")) {
        ADD_KEYED(TABLE_HEAP_SITES, 1, process, stacks.decode, 12, 12000000, 12000000, 11000000);
        ADD_KEYED(TABLE_HEAP_SITES, 2, process, stacks.train, 5000, 80000, 16, 0);
    }
    if (has("mpi") && rank == 0)
        ADD_KEYED(TABLE_CALLS, 1, thread, at(20), NONE, text(API_MPI), text("MPI_Barrier"), NONE,
                  NONE, NONE, 0, ITERATIONS, 2, NONE);
    for (int i = 0; has("zoom") && i < 64; i++, origin_ns += us(10)) {
        add_range(0, "poll", 1, 30, 5);
        add_counter(NONE, "queue", NULL, i % 5);
        flush();
    }
    for (int i = 0; has("long") && i < 140000; i++)
        ADD(TABLE_THREAD_STATES, worker, NS_PER_SECOND + 1000 * i, 500, text("waiting"), NONE);
}

int main(int argc, char **argv)
{
    struct error err;
    int fd = argc == 4 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;

    if (fd < 0 || !text_to_integer(argv[2], &rank) || !(writer = writer_create(fd, argv[1], &err)))
        return 2;
    parts = argv[3];
    for (enum table table = 0; table < TABLE_COUNT; table++)
        streams[table] = (struct event_stream){writer, table};
    declare();
    if (has("device"))
        DECLARE(TABLE_DEVICES, writer_new_key(writer), 0, text("GPU-1"), text("accelerator"), 9, 0,
                132, 64, 32, 65536, 233472, VALUE_NULL);
    for (int64_t number = 0; number < ITERATIONS; number++)
        add_iteration(number);
    add_ending();
    /* With metrics, pose as an import. In a recording, metrics would disable most findings. */
    DECLARE(TABLE_SOURCES, writer_new_key(writer), text("job7"), text(rank ? "node1" : "node0"),
            rank, text("train"), DATE_NS, NS_PER_SECOND, at(100), 0, NONE,
            has("metrics") ? text("trace.json") : 0, 0, rank, 3, 1, text("0-1"), 77, 0,
            has("secrets") && rank == 0);
    flush();
    writer_seal(writer);

    int failure = writer_failure(writer);

    writer_free(writer);
    close(fd);
    return failure != 0;
}
