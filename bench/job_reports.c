/*
 * job_reports FOLDER RANKS ITERATIONS SLOW_RANK
 *
 * Writes the reports of a simulated solver, with eight ranks on each host. In each iteration of 20
 * ms, a rank computes for 10 to 11 ms, or 18 ms if it is the slow rank. All ranks then meet in
 * MPI_Allreduce. Each host's clock is a different number of seconds ahead.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "report/write/writer.h"

enum {
    RANKS_ON_A_HOST = 8,
    FUNCTIONS = 100,
    ITERATION_MS = 20,
    USUAL_MS = 10,
    SLOW_MS = 18,
    ITERATIONS_IN_A_FLUSH = 25,
    CLOCK_ERROR_NS = 20000,
};

#define DATE_NS (1800000000 * NS_PER_SECOND)

static struct job {
    int64_t rank_count, iterations, slow_rank;
} job;

struct rank {
    struct writer *writer;
    struct event_stream streams[TABLE_COUNT];
    int64_t number, start_ns, process, thread;
    uint32_t computing[FUNCTIONS], waiting;
};

#define ADD(rank, table, ...)                                                                      \
    event_stream_add(&(rank)->streams[table], 0, (int64_t[MAX_COLUMNS]){__VA_ARGS__},              \
                     schema_of(table)->column_count)

static void define_stacks(struct rank *rank)
{
    struct writer *writer = rank->writer;
    uint32_t module = writer_module(writer, "solver", NULL, NULL);
    uint32_t path[] = {0, writer_location(writer, module, 0, "main")};
    char name[32];

    for (int i = 0; i < FUNCTIONS; i++) {
        snprintf(name, sizeof name, "stencil_%d", i);
        path[0] = writer_location(writer, module, i + 1, name);
        rank->computing[i] = writer_stack(writer, path, COUNT_OF(path));
    }
    path[0] = writer_location(writer, module, FUNCTIONS + 1, "PMPI_Allreduce");
    rank->waiting = writer_stack(writer, path, COUNT_OF(path));
}

static void define(struct rank *rank)
{
    struct writer *writer = rank->writer;
    int64_t command = writer_string(writer, "solver");
    int64_t length_ns = job.iterations * ITERATION_MS * NS_PER_MS,
            end_ns = rank->start_ns + length_ns;
    char host[32];

    snprintf(host, sizeof host, "node%" PRId64, rank->number / RANKS_ON_A_HOST);
    writer_entity(writer, TABLE_SOURCES, writer_new_key(writer),
                  (int64_t[MAX_COLUMNS]){writer_string(writer, "1"), writer_string(writer, host),
                                         rank->number, command, DATE_NS, rank->start_ns, end_ns, 0,
                                         VALUE_NULL, [SOURCE_TASK] = rank->number, job.rank_count,
                                         RANKS_ON_A_HOST});
    for (int64_t since_ns = 0; since_ns <= length_ns; since_ns += length_ns)
        writer_entity(writer, TABLE_CLOCKS, writer_new_key(writer),
                      (int64_t[]){rank->start_ns + since_ns, DATE_NS + since_ns, 1,
                                  DATE_NS + since_ns, CLOCK_ERROR_NS});
    writer_entity(
        writer, TABLE_PROCESSES, rank->process = writer_new_key(writer),
        (int64_t[]){100 + rank->number, 0, 0, rank->number, command, rank->start_ns, end_ns, 0});
    writer_entity(writer, TABLE_THREADS, rank->thread = writer_new_key(writer),
                  (int64_t[]){rank->process, 100 + rank->number, command, 0});
    define_stacks(rank);
}

static void iterate(struct rank *rank, int64_t number)
{
    struct writer *writer = rank->writer;
    uint64_t seed = hash_pair((uint64_t)rank->number, (uint64_t)number);
    int64_t start_ns = rank->start_ns + number * ITERATION_MS * NS_PER_MS,
            length_ns = ITERATION_MS * NS_PER_MS;
    int64_t busy_ns = rank->number == job.slow_rank
                          ? SLOW_MS * NS_PER_MS
                          : USUAL_MS * NS_PER_MS + (int64_t)(seed % NS_PER_MS);

    for (int64_t ms = 0; ms < ITERATION_MS; ms++) {
        uint64_t function = ms > USUAL_MS ? 0 : hash_pair(seed, (uint64_t)ms) % FUNCTIONS;

        ADD(rank, TABLE_SAMPLES, rank->thread, start_ns + ms * NS_PER_MS,
            writer_string(writer, "cpu"), NS_PER_MS, VALUE_NULL, 0,
            ms * NS_PER_MS < busy_ns ? rank->computing[function] : rank->waiting, 1);
    }
    ADD(rank, TABLE_CALLS, rank->thread, start_ns + busy_ns, length_ns - busy_ns,
        writer_string(writer, API_MPI), writer_string(writer, "MPI_Allreduce"), VALUE_NULL, 8,
        VALUE_NULL, 0, number, job.rank_count, VALUE_NULL);
    ADD(rank, TABLE_ITERATIONS, rank->process, VALUE_NULL, VALUE_NULL, number, start_ns, length_ns);
}

static bool write_rank(const char *folder, int64_t number)
{
    struct rank rank = {.number = number,
                        .start_ns = (1 + number / RANKS_ON_A_HOST) * NS_PER_SECOND};
    struct error path, err;

    error_set(&path, "%s/rank-%" PRId64 ".kymo", folder, number);

    int fd = open(path.message, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    if (fd < 0 || !(rank.writer = writer_create(fd, path.message, &err)))
        return false;
    writer_never_hurry(rank.writer);
    for (enum table table = TABLE_SAMPLES; table < TABLE_COUNT; table++)
        rank.streams[table] = (struct event_stream){rank.writer, table};
    define(&rank);
    for (int64_t done = 1; done <= job.iterations; done++) {
        iterate(&rank, done - 1);
        for (int table = 0;
             (done % ITERATIONS_IN_A_FLUSH == 0 || done == job.iterations) && table < TABLE_COUNT;
             table++)
            event_stream_flush(&rank.streams[table]);
    }
    writer_seal(rank.writer);

    bool ok = !writer_failure(rank.writer);

    writer_free(rank.writer);
    return close(fd) == 0 && ok;
}

int main(int argc, char **argv)
{
    if (argc != 5 || !text_to_integer(argv[2], &job.rank_count) ||
        !text_to_integer(argv[3], &job.iterations) || job.iterations < 1 ||
        !text_to_integer(argv[4], &job.slow_rank))
        return 2;
    for (int64_t number = 0; number < job.rank_count; number++) {
        if (!write_rank(argv[1], number))
            return 1;
    }
    return 0;
}
