/*
 * training_report PATH EVENTS RANK complete|killed|kernels
 *
 * Writes the report of a simulated training job, with random times. Two threads launch kernels on
 * four streams from nested ranges, and two threads load data. The report also has samples, thread
 * states and power. Recording as many events for real would take an hour. `kernels` leaves out all
 * events but the kernels.
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "report/write/writer.h"

enum {
    THREADS = 4,
    LAUNCHING_THREADS = 2,
    STREAMS = 4,
    NAMES = 200,
    STACKS = 20000,
    LAYERS = 48,
    OPERATIONS_IN_A_LAYER = 12,
    FLUSH_NS = 500000000,
    POLL_NS = 50000000,
};

static struct writer *writer;
static bool has_only_kernels;
static struct event_stream streams[TABLE_COUNT];
static int64_t now_ns = NS_PER_SECOND, event_count, process, threads[THREADS];
static int64_t stream_free_ns[STREAMS], running_since_ns[THREADS];
static uint32_t operations[NAMES], kernels[NAMES], stacks[STACKS];

static int64_t random_below(int64_t limit)
{
    static uint64_t calls;

    return (int64_t)(hash_pair(++calls, 1) % (uint64_t)limit);
}

static int64_t name(const char *text)
{
    return writer_string(writer, text);
}

#define ADD(table, key, ...)                                                                       \
    do {                                                                                           \
        int64_t row[MAX_COLUMNS] = {__VA_ARGS__};                                                  \
                                                                                                   \
        if (has_only_kernels && (table) != TABLE_KERNELS)                                          \
            break;                                                                                 \
        event_stream_add(&streams[table], key, row, schema_of(table)->column_count);               \
        event_count++;                                                                             \
    } while (0)

static void define(int64_t rank)
{
    uint32_t module = writer_module(writer, "libtrain.so", NULL, NULL), locations[NAMES], path[40];
    char text[96];

    for (int i = 0; i < NAMES; i++) {
        snprintf(text, sizeof text, "op::step_%d", i);
        operations[i] = writer_string(writer, text);
        locations[i] = writer_location(writer, module, i, text);
        snprintf(text, sizeof text, "void train::kernel_%d<float, 128>(float const*, float*, int)",
                 i);
        kernels[i] = writer_string(writer, text);
    }
    for (int i = 0; i < STACKS; i++) {
        size_t depth = 20 + (size_t)random_below(20);

        for (size_t level = 0; level < depth; level++)
            path[level] = locations[level < 5 ? random_below(NAMES) : (int64_t)(depth - level)];
        stacks[i] = writer_stack(writer, path, depth);
    }
    writer_entity(writer, TABLE_SOURCES, writer_new_key(writer),
                  (int64_t[MAX_COLUMNS]){name("1"), name("node"), rank, name("train"), 0, now_ns,
                                         VALUE_NULL, 0, VALUE_NULL, [SOURCE_TASK] = VALUE_NULL});
    writer_entity(writer, TABLE_PROCESSES, process = writer_new_key(writer),
                  (int64_t[]){100, 0, 0, rank, name("train"), now_ns, VALUE_NULL, VALUE_NULL});
    for (int i = 0; i < THREADS; i++) {
        running_since_ns[i] = now_ns;
        writer_entity(
            writer, TABLE_THREADS, threads[i] = writer_new_key(writer),
            (int64_t[]){process, 100 + i, name(i < LAUNCHING_THREADS ? "train" : "load"), 0});
    }
}

static void add_range(int thread, int64_t key, int64_t start_ns, int64_t duration_ns, int depth,
                      int64_t label)
{
    static int64_t pushed;

    pushed = pushed ? pushed : name("push");
    ADD(TABLE_RANGES, key, threads[thread], start_ns, duration_ns, depth, 0, label, pushed);
}

static void launch(int thread, int which)
{
    static int64_t api, call, correlation;
    int64_t start_ns = now_ns, stream = random_below(8) % 5 % STREAMS;
    int64_t call_ns = 3000 + random_below(3000), run_ns = 2000 + random_below(which * 150 + 1);

    api = api ? api : name("cuda_runtime");
    call = call ? call : name("cudaLaunchKernel");
    now_ns += 2000 + random_below(6000);
    ADD(TABLE_CALLS, 0, threads[thread], now_ns, call_ns, api, call, ++correlation, VALUE_NULL,
        VALUE_NULL, VALUE_NULL, VALUE_NULL, VALUE_NULL, VALUE_NULL);
    now_ns += call_ns + 1000;
    stream_free_ns[stream] = MAX(stream_free_ns[stream], now_ns) + 1000 + run_ns;
    ADD(TABLE_KERNELS, 0, process, 0, stream, stream_free_ns[stream] - run_ns, run_ns,
        kernels[which], correlation, VALUE_NULL, 1024, 1, 1, 128, 1, 1, 32);
    add_range(thread, 0, start_ns, now_ns - start_ns, 3, operations[which]);
    now_ns += random_below(2000);
}

/* Writes the periodic events, such as samples and power readings, up to now_ns. */
static void catch_up(void)
{
    static int64_t sampled_ns = NS_PER_SECOND, polled_ns = NS_PER_SECOND, flushed_ns;

    for (; sampled_ns < now_ns; sampled_ns += NS_PER_MS) {
        for (int i = 0; i < THREADS; i++) {
            int64_t since_ns = running_since_ns[i], wait_ns = 1 + random_below(50000);

            ADD(TABLE_SAMPLES, 0, threads[i], sampled_ns + random_below(1000), name("cpu"),
                NS_PER_MS, VALUE_NULL, 0, stacks[random_below(STACKS)], 1);
            ADD(TABLE_THREAD_STATES, 0, threads[i], since_ns, MAX(sampled_ns - since_ns, 0),
                name("running"), i);
            ADD(TABLE_THREAD_STATES, 0, threads[i], sampled_ns, wait_ns, name("waiting"),
                VALUE_NULL);
            running_since_ns[i] = sampled_ns + wait_ns;
        }
    }
    for (; polled_ns < now_ns; polled_ns += POLL_NS) {
        ADD(TABLE_COUNTERS, 0, 0, 0, polled_ns, name("power"), name("W"),
            value_from_real(400 + (double)random_below(200)));
        ADD(TABLE_COUNTERS, 0, process, VALUE_NULL, polled_ns, name("cpu"), name("%"),
            value_from_real(380 + (double)random_below(20)));
    }
    for (int table = 0; now_ns - flushed_ns > FLUSH_NS && table < TABLE_COUNT; table++)
        event_stream_flush(&streams[table]);
    flushed_ns = now_ns - flushed_ns > FLUSH_NS ? now_ns : flushed_ns;
}

static void iterate(int64_t number)
{
    int64_t start_ns = now_ns;

    for (int thread = 0; thread < LAUNCHING_THREADS; thread++) {
        int64_t pass_ns = now_ns;

        for (int layer = 0; layer < LAYERS; layer++) {
            int64_t layer_ns = now_ns;

            for (int i = 0; i < OPERATIONS_IN_A_LAYER; i++)
                launch(thread, (thread * 100 + layer * 7 + i) % NAMES);
            add_range(thread, 0, layer_ns, now_ns - layer_ns, 2, operations[layer]);
            catch_up();
        }
        add_range(thread, 0, pass_ns, now_ns - pass_ns, 1, name(thread ? "backward" : "forward"));
    }
    ADD(TABLE_TRANSFERS, 0, process, 0, STREAMS, start_ns, 400000 + random_below(100000),
        name("h2d"), 1 << 24, VALUE_NULL);
    ADD(TABLE_ITERATIONS, 0, process, VALUE_NULL, VALUE_NULL, number, start_ns, now_ns - start_ns);
}

int main(int argc, char **argv)
{
    struct error err;
    int64_t events, rank;
    int fd = argc == 5 && text_to_integer(argv[2], &events) && text_to_integer(argv[3], &rank)
                 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600)
                 : -1;

    if (fd < 0 || !(writer = writer_create(fd, argv[1], &err)))
        return 2;
    writer_never_hurry(writer);
    for (enum table table = TABLE_SAMPLES; table < TABLE_COUNT; table++)
        streams[table] = (struct event_stream){writer, table};
    define(rank);
    has_only_kernels = strcmp(argv[4], "kernels") == 0;

    bool is_killed = strcmp(argv[4], "killed") == 0;
    int64_t key = writer_new_key(writer), start_ns = now_ns;

    add_range(0, key, start_ns, VALUE_NULL, 0, name("train"));
    for (int64_t number = 0; event_count < events; number++)
        iterate(number);
    if (!is_killed)
        add_range(0, key, start_ns, now_ns - start_ns, 0, name("train"));
    for (int table = 0; table < TABLE_COUNT; table++)
        event_stream_flush(&streams[table]);
    if (!is_killed)
        writer_seal(writer);
    writer_sync(writer);

    /* A kill may cut a chunk in two. */
    bool ok = !writer_failure(writer) &&
              (!is_killed || ftruncate(fd, (off_t)writer_written_bytes(writer) - 10) == 0);

    writer_free(writer);
    close(fd);
    return !ok;
}
