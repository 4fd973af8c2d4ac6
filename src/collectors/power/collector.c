/* Polls the machine's sensors on a thread of its own. */
#include <errno.h>
#include <semaphore.h>

#include "collectors/power/sensors.h"
#include "os/clock.h"
#include "record/recording.h"

#define PERIOD_NS (50 * NS_PER_MS)
/* How long the target waits for NVML to start, which can take seconds. Longer with --require. */
#define PATIENCE_NS NS_PER_SECOND
#define LONG_PATIENCE_NS (30 * NS_PER_SECOND)
#define LAST_ANSWER_NS (100 * NS_PER_MS)

/* Slow sensors are read less often, so that reading takes at most 1/50 of the time. */
enum { COST_DIVISOR = 50 };

struct power {
    struct recording *recording;
    struct sensors sensors; /* used only by the polling thread while that runs */
    pthread_t thread;
    bool running;
    sem_t stop;

    pthread_mutex_t mutex;
    struct sensor_findings findings;
};

static void publish(struct power *power)
{
    pthread_mutex_lock(&power->mutex);
    power->findings = power->sensors.findings;
    pthread_mutex_unlock(&power->mutex);
}

static bool open_power(struct collector_run *run, struct coverage *refusal)
{
    struct recording *recording = run->recording;
    struct power *power = run->state;
    bool is_required = recording->options->required & COLLECTOR_BIT(run->id);

    (void)refusal;
    power->recording = recording;
    sem_init(&power->stop, 0, 0);
    pthread_mutex_init(&power->mutex, NULL);
    power->sensors.devices = &recording->devices;
    power->sensors.log.rows = (struct event_stream){recording->writer, TABLE_COUNTERS};
    /* NVML comes first, so that its GPUs have the numbers that nvidia-smi shows. */
    sensors_open_nvml(&power->sensors, is_required ? LONG_PATIENCE_NS : PATIENCE_NS);
    sensors_open_files(&power->sensors);
    power->sensors.log.window = &recording->window;
    power->sensors.log.options = recording->options;
    publish(power);
    return true;
}

/* Returns false if the collector is stopped before `due_ns`. */
static bool sleep_until(struct power *power, int64_t due_ns)
{
    struct timespec due = {due_ns / NS_PER_SECOND, (long)(due_ns % NS_PER_SECOND)};

    return sem_clockwait(&power->stop, CLOCK_MONOTONIC, &due) != 0;
}

static void *poll_sensors(void *state)
{
    struct power *power = state;
    struct sensors *sensors = &power->sensors;
    int64_t due_ns, flush_due_ns = power->recording->start_ns + FLUSH_NS;

    do {
        int64_t now_ns = clock_monotonic_ns();

        sensors_poll(sensors, now_ns < power->recording->start_ns + PERIOD_NS);

        int64_t cost_ns = clock_monotonic_ns() - now_ns;

        due_ns = now_ns + MIN(MAX(PERIOD_NS, cost_ns * COST_DIVISOR), NS_PER_SECOND);
        sensors_listen(sensors, now_ns + PERIOD_NS);
        if (due_ns >= flush_due_ns) {
            event_stream_flush(&sensors->log.rows);
            flush_due_ns = now_ns + FLUSH_NS;
        }
        publish(power);
    } while (sleep_until(power, due_ns));
    sensors_poll(sensors, true);
    sensors_listen(sensors, clock_monotonic_ns() + LAST_ANSWER_NS);
    event_stream_flush(&sensors->log.rows);
    publish(power);
    return NULL;
}

static bool start(struct collector_run *run)
{
    struct power *power = run->state;
    const struct sensors *sensors = &power->sensors;

    if (sensors->nvml.fd < 0 &&
        sensors->files.all.count + sensors->files.cpu_clocks.paths.count == 0)
        return true;
    errno = pthread_create(&power->thread, NULL, poll_sensors, power);
    power->running = errno == 0;
    return power->running;
}

static void stop(struct collector_run *run)
{
    struct power *power = run->state;

    sem_post(&power->stop);
    if (power->running)
        pthread_join(power->thread, NULL);
    nvml_helper_end(&power->sensors.nvml);
}

static void describe_findings(const struct sensor_findings *findings, const char *when_none,
                              struct coverage *coverage)
{
    int others = findings->others - findings->still;
    bool has_power = findings->gpus + others > 0;
    enum coverage_status flawed = has_power ? COVERAGE_PARTIAL : COVERAGE_UNAVAILABLE;

    if (findings->gpus > 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "NVML gives the power of %s.",
                      text_quantity(findings->gpus, "GPU", "GPUs").text);
    if (others > 0)
        coverage_note(coverage, COVERAGE_COLLECTED, "RAPL and hwmon give the power of %s.",
                      text_quantity(others, "device", "devices").text);
    if (findings->still > 0)
        coverage_note(coverage, flawed,
                      "The energy counter of %s%s does not move, as in some virtual machines; "
                      "record on bare hardware.",
                      findings->first_still.name, findings->still > 1 ? ", among others," : "");
    if (findings->is_starting)
        coverage_note(coverage, flawed,
                      "NVML was slow to start, and has not answered; run nvidia-persistenced, or "
                      "wait for it with `--require power`.");
    if (*findings->problems.detail)
        coverage_note(coverage, flawed, "%s", findings->problems.detail);
    if (!*coverage->detail)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s", when_none);
    if (!has_power && findings->has_clocks_or_temperatures)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "Only clocks and temperatures can be read.");
    coverage->has_broken_off = findings->has_broken_off;
}

static void describe(const struct collector_run *run, struct coverage *coverage)
{
    struct power *power = run->state;

    pthread_mutex_lock(&power->mutex);
    describe_findings(&power->findings, NO_POWER_SENSOR, coverage);
    pthread_mutex_unlock(&power->mutex);
    if (coverage->status != COVERAGE_UNAVAILABLE && power->sensors.log.power_readings == 0)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "No reading fell within the recorded time; record for over %s at a stretch.",
                      text_duration(2 * PERIOD_NS).text);
}

static void describe_process(const struct collector_run *run, struct process *process,
                             struct coverage *coverage)
{
    (void)process;
    describe(run, coverage);
    /* Make --require check the source's row, as a short process may end before NVML starts. */
    coverage->is_about_source = true;
    if (coverage->status != COVERAGE_UNAVAILABLE)
        coverage_note(coverage, COVERAGE_COLLECTED,
                      "Sensors measure whole devices, whoever uses them.");
}

static void close_power(struct collector_run *run)
{
    struct power *power = run->state;

    sensors_close(&power->sensors);
    sem_destroy(&power->stop);
}

static void examine_nvml(struct coverage *result)
{
    struct sensors sensors = {0};

    sensors_open_nvml(&sensors, LONG_PATIENCE_NS);
    describe_findings(&sensors.findings,
                      sensors.nvml_rounds > 0
                          ? "NVML shows no GPU; ask the scheduler or the container for one."
                          : "There is no " NVML_LIBRARY "; it comes with the NVIDIA driver.",
                      result);
    sensors_close(&sensors);
}

static void examine_files(struct coverage *result)
{
    struct sensors sensors = {.nvml.fd = -1};

    sensors_open_files(&sensors);
    describe_findings(&sensors.findings,
                      "The kernel shows no power through RAPL or hwmon, as is usual in a virtual "
                      "machine; on bare hardware, `modprobe intel_rapl_msr`.",
                      result);
    for (size_t i = 0; i < sensors.files.all.count; i++)
        coverage_note(result, COVERAGE_COLLECTED, "%s%s%s",
                      i ? "" : "Found: ", sensors.files.all.items[i].identity.name,
                      i + 1 < sensors.files.all.count ? "," : ".");
    sensors_close(&sensors);
}

static void examine(struct examination *exam)
{
    struct coverage nvml = {0}, files = {0};

    examine_nvml(&nvml);
    if (!HAS_SENSOR_FILES) {
        exam->tell(exam->context, "power", &nvml);
        return;
    }
    examine_files(&files);
    if (MIN(nvml.status, files.status) == COVERAGE_UNAVAILABLE)
        coverage_note(&exam->result, COVERAGE_UNAVAILABLE,
                      "Neither of the next two gives any power.");
    else
        coverage_note(&exam->result, COVERAGE_COLLECTED,
                      "Power can be read, as the next two tell.");
    examination_conclude(exam, "power");
    exam->tell(exam->context, "nvml", &nvml);
    exam->tell(exam->context, "sensors", &files);
}

const struct collector power_collector = {
    .name = "power",
    .state_bytes = sizeof(struct power),
    .open = open_power,
    .start = start,
    .stop = stop,
    .close = close_power,
    .describe = describe,
    .describe_process = describe_process,
    .examine = examine,
};
