/* replay FILE: makes the stand-in deliver the raw records that the GPU kit saved on hardware. */
#include <cuda_runtime_api.h>
#include <stdbool.h>

#include "tracing.h"

static bool decode(const char *hex, union activity *record)
{
    size_t size = strspn(hex, "0123456789abcdef") / 2;

    memset(record, 0, sizeof *record);
    for (size_t i = 0; i < size && i < sizeof *record; i++)
        record->room[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return size > 0 && size <= sizeof *record;
}

#define TIMES_OF(record) ((struct times){(int64_t)(record).start, (int64_t)(record).end})

struct times {
    int64_t start_ns, end_ns;
};

static struct times times_of(const union activity *record)
{
    switch (record->any.kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
        return TIMES_OF(record->call);
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return TIMES_OF(record->kernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return TIMES_OF(record->copy);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return TIMES_OF(record->sync);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return (struct times){(int64_t)record->memory.timestamp, (int64_t)record->memory.timestamp};
    default:
        return (struct times){0};
    }
}

int main(int argc, char **argv)
{
    static char names[1000][32];
    FILE *input = argc == 2 ? fopen(argv[1], "r") : NULL;
    int64_t shift_ns = 0, last_ns = 0;
    char line[1024], hex[600], *name = *names;

    if (!input || cudaSetDevice(0) != cudaSuccess || !standin_tracer)
        return 2;

    /*
     * Announce that the program made a graph. The agent would learn that too late from the records.
     */
    struct traced_call making = {CUPTI_CB_DOMAIN_RUNTIME_API,
                                 CUPTI_RUNTIME_TRACE_CBID_cudaGraphInstantiate_v12000};

    standin_tracer->enter(&making, true);
    while (fgets(line, sizeof line, input) && name != names[999]) {
        union activity record;

        if (sscanf(line, "%*[0-9] %599s %31s", hex, name) < 1)
            continue;
        if (!decode(hex, &record))
            return 1;
        /* Replace the saved pointers, which were valid only in the recorded process. */
        if (record.any.kind == CUPTI_ACTIVITY_KIND_DEVICE)
            record.device.name = "Replayed GPU";
        if (record.any.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            record.kernel.name = name;
            name += sizeof *names;
        }

        struct times times = times_of(&record);

        if (!shift_ns && times.start_ns)
            shift_ns = standin_now_ns() + MS - times.start_ns;
        if (times.start_ns)
            times = (struct times){times.start_ns + shift_ns, times.end_ns + shift_ns};
        last_ns = times.end_ns > last_ns ? times.end_ns : last_ns;
        standin_tracer->add(&record, times.start_ns, times.end_ns);
    }
    fclose(input);
    standin_sleep_until(last_ns + MS);
    return 0;
}
