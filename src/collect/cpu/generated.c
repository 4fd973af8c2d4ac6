#include "collect/cpu/generated.h"

#include <stdio.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/proc.h"

#define UNNAMED "[generated code]"
#define REFRESH_NS (100 * NS_PER_MS)

enum { MAX_UNNAMED = 1 << 16 };

static void refresh(struct generated_code *code)
{
    int64_t start_utc_ns =
        code->start_ns ? clock_realtime_ns() - (clock_monotonic_ns() - code->start_ns) : 0;
    char path[64];

    if (!code->inner_pid)
        code->inner_pid = proc_inner_pid(code->pid);
    snprintf(path, sizeof path, "/proc/%d/root/tmp/perf-%d.map", code->pid, code->inner_pid);
    if (jit_names_refresh(&code->names, path, start_utc_ns) || code->inner_pid != code->pid)
        return;
    /* The process has ended, which is when some runtimes write their map. */
    snprintf(path, sizeof path, "/tmp/perf-%d.map", code->pid);
    jit_names_refresh(&code->names, path, start_utc_ns);
}

static uint32_t unnamed_location(struct generated_code *code, struct writer *writer,
                                 uint64_t address)
{
    struct unnamed_code unnamed = {address,
                                   (uint32_t)map_get(&code->unnamed_by_address, address, 0)};

    if (unnamed.location)
        return unnamed.location;
    if (code->unnamed.count < MAX_UNNAMED) {
        unnamed.location = writer_location(writer, code->module, VALUE_NULL, UNNAMED);
        if (ARRAY_PUSH(&code->unnamed, unnamed))
            map_put(&code->unnamed_by_address, address, 0, unnamed.location);
        return unnamed.location;
    }
    if (!code->last_resort)
        code->last_resort = writer_location(writer, code->module, VALUE_NULL, UNNAMED);
    return code->last_resort;
}

uint32_t generated_code_location(struct generated_code *code, struct writer *writer,
                                 uint64_t address, int64_t time_ns)
{
    if (!code->module)
        code->module = writer_module(writer, "[jit]", NULL, NULL);
    if (time_ns - code->refreshed_ns >= REFRESH_NS) {
        code->refreshed_ns = time_ns;
        refresh(code);
    }

    struct interval *named = intervals_find(&code->names.code, address);

    if (!named)
        return unnamed_location(code, writer, address);
    if (!named->value)
        named->value = writer_location(writer, code->module, VALUE_NULL, named->owner);
    return (uint32_t)named->value;
}

void generated_code_name_late(struct generated_code *code, struct writer *writer)
{
    size_t kept = 0;

    if (code->unnamed.count > 0)
        refresh(code);
    for (size_t i = 0; i < code->unnamed.count; i++) {
        struct unnamed_code unnamed = code->unnamed.items[i];
        const struct interval *named = intervals_find(&code->names.code, unnamed.address);

        if (named) {
            writer_lines(writer, unnamed.location, &(struct source_line){.function = named->owner},
                         1);
            map_remove(&code->unnamed_by_address, unnamed.address, 0);
        } else {
            code->unnamed.items[kept++] = unnamed;
        }
    }
    code->unnamed.count = kept;
}

void generated_code_free(struct generated_code *code)
{
    jit_names_free(&code->names);
    free(code->unnamed.items);
    map_free(&code->unnamed_by_address);
}
