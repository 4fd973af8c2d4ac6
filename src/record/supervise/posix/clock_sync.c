#include "record/supervise/posix/clock_sync.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/output.h"
#include "record/log.h"
#include "remote/clock_exchange.h"

enum {
    /* The interval is 1/8 of the time run so far, so the last reading is near the run's end. */
    INTERVAL_DIVISOR = 8,
    SHORTEST_INTERVAL_MS = 25,
    LONGEST_INTERVAL_MS = 10000,
    PATIENCE_MS = 100,
    LAST_PATIENCE_MS = 20,
    MAX_RENDEZVOUS_BYTES = 1024,
};

struct clock_sync {
    const struct recording *recording;
    struct buffer path; /* the file with the reference clock's address; empty with --launcher */
    int64_t owner;      /* the uid that owns our report; on NFS it may differ from ours */
    struct clock_reference reference;
    struct clock_asker asker;
    int64_t readings;
    int stop_ends[2];
    pthread_t thread;
};

static void write_reading(struct clock_sync *sync, struct clock_reading reading)
{
    struct writer *writer = sync->recording->writer;
    int64_t row[] = {
        [CLOCK_SNAPSHOT_TIME] = reading.own_ns,
        [CLOCK_SNAPSHOT_REALTIME] = reading.own_ns + (clock_realtime_ns() - clock_monotonic_ns()),
        [CLOCK_SNAPSHOT_REFERENCE] = reading.reference,
        [CLOCK_SNAPSHOT_REFERENCE_TIME] = reading.reference_ns,
        [CLOCK_SNAPSHOT_ERROR] = reading.error_ns,
    };

    writer_entity(writer, TABLE_CLOCKS, writer_new_key(writer), row);
    sync->readings++;
}

static void *answer_until_stopped(void *state)
{
    struct clock_sync *sync = state;
    struct pollfd waits[] = {{sync->stop_ends[0], POLLIN, 0}, {sync->reference.fd, POLLIN, 0}};

    while (poll(waits, COUNT_OF(waits), -1) < 0 || !waits[0].revents)
        clock_reference_answer(&sync->reference);
    return NULL;
}

/* Checks the file's owner first, as another user could guess its name and forge it. */
static void read_rendezvous(struct clock_sync *sync)
{
    char text[MAX_RENDEZVOUS_BYTES] = "";
    uint64_t size_bytes;
    int fd = file_open_trusted(buffer_text(&sync->path), sync->owner, &size_bytes);

    if (fd >= 0 && file_read_some(fd, text, sizeof text - 1) > 0)
        rendezvous_parse(&sync->asker.rendezvous, text);
    file_close(fd);
}

/* Rereads the rendezvous file until a clock answers, as the file may be missing or stale. */
static void take_reading(struct clock_sync *sync, int patience_ms)
{
    struct clock_reading reading;

    if (sync->path.size > 0 && !sync->asker.answering)
        read_rendezvous(sync);
    if (sync->asker.rendezvous.address_count > 0 &&
        clock_asker_read(&sync->asker, patience_ms, &reading))
        write_reading(sync, reading);
}

/* The interval is at least 1 ms per rank, which caps the job at 1000 readings a second. */
static int interval_ms(const struct recording *recording)
{
    int64_t age_ms = (clock_monotonic_ns() - recording->start_ns) / NS_PER_MS;
    int64_t shortest_ms = MAX(MIN(recording->job->rank.count, INT32_MAX), SHORTEST_INTERVAL_MS);

    return (int)MAX(MIN(age_ms / INTERVAL_DIVISOR, LONGEST_INTERVAL_MS), shortest_ms);
}

static void *ask_until_stopped(void *state)
{
    struct clock_sync *sync = state;

    do {
        take_reading(sync, PATIENCE_MS);
    } while (!file_await(sync->stop_ends[0], interval_ms(sync->recording)));
    take_reading(sync, LAST_PATIENCE_MS);
    return NULL;
}

static bool publish(const char *path, const struct rendezvous *rendezvous)
{
    struct buffer text = {0};
    struct output output;
    struct error ignored;

    rendezvous_add_text(&text, rendezvous);

    bool ok =
        output_create_successor(&output, path) && file_write_all(output.fd, text.bytes, text.size);

    file_close(output.fd);
    ok = ok && output_commit(&output, &ignored);
    output_free(&output);
    buffer_free(&text);
    return ok;
}

static bool become_reference(struct clock_sync *sync)
{
    const struct job *job = sync->recording->job;
    struct rendezvous rendezvous;
    int64_t now_ns = clock_monotonic_ns();

    if (!rendezvous_create(&rendezvous, job->local_ranks >= job->rank.count) ||
        !clock_reference_open(&sync->reference, &rendezvous) ||
        !publish(buffer_text(&sync->path), &rendezvous))
        return false;
    write_reading(sync, (struct clock_reading){now_ns, now_ns + sync->reference.epoch_ns, 0,
                                               sync->reference.number});
    return true;
}

static void free_sync(struct clock_sync *sync)
{
    if (sync->reference.fd >= 0)
        file_remove(buffer_text(&sync->path));
    file_close(sync->reference.fd);
    file_close(sync->stop_ends[0]);
    clock_asker_close(&sync->asker);
    buffer_free(&sync->path);
    free(sync);
}

struct clock_sync *clock_sync_start(const struct recording *recording,
                                    const struct rendezvous *gatherer, const char *report_path)
{
    const struct job *job = recording->job;
    struct clock_sync *sync = gatherer || (report_path && job->rank.count > 1)
                                  ? shortage_check(malloc(sizeof *sync))
                                  : NULL;

    if (!sync)
        return NULL;
    *sync = (struct clock_sync){recording, .reference.fd = -1, .stop_ends = {-1, -1}};
    if (gatherer)
        sync->asker.rendezvous = *gatherer;
    else
        buffer_printf(&sync->path, "%.*s.kymoprof-clock-%" PRIx64,
                      (int)(text_base_name(report_path) - report_path), report_path,
                      (uint64_t)MAX(job->run, 0));

    struct stat report;

    if (!gatherer && lstat(report_path, &report) == 0)
        sync->owner = report.st_uid;

    bool is_reference = !gatherer && job->rank.number == options_first_rank(recording->options);

    if ((!is_reference || become_reference(sync)) &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sync->stop_ends) == 0 &&
        pthread_create(&sync->thread, NULL, is_reference ? answer_until_stopped : ask_until_stopped,
                       sync) == 0)
        return sync;
    log_line("cannot compare clocks with the other ranks");
    file_close(sync->stop_ends[1]);
    free_sync(sync);
    return NULL;
}

void clock_sync_stop(struct clock_sync *sync)
{
    shutdown(sync->stop_ends[1], SHUT_WR);
    pthread_join(sync->thread, NULL);
    log_line("%" PRId64 " readings of the job's clock", sync->readings);
    file_close(sync->stop_ends[1]);
    free_sync(sync);
}
