#include "record/naming/generated.h"

#include <stdio.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/proc.h"

#define UNNAMED "[generated code]"
#define REFRESH_NS (100 * NS_PER_MS)

enum { MAX_UNNAMED = 1 << 16 };

static void read_map(struct generated_code *code, int pid, int inner_pid, int64_t start_ns)
{
    int64_t start_utc_ns = start_ns ? clock_realtime_ns() - (clock_monotonic_ns() - start_ns) : 0;
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/root/tmp/perf-%d.map", code->pid, inner_pid);
    if (jit_names_refresh(&code->names, path, start_utc_ns) || inner_pid != pid)
        return;
    /* Try our own /tmp: some runtimes write the map only at exit, when /proc/PID disappears. */
    snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
    jit_names_refresh(&code->names, path, start_utc_ns);
}

static void refresh(struct generated_code *code)
{
    /* Anyone can write in /tmp, so the map must belong to the process's last known user. */
    code->names.user = proc_status_field(code->pid, 0, "Uid:", code->names.user);
    if (!code->inner_pid) {
        code->inner_pid = proc_inner_pid(code->pid);
        if (code->ancestor_pid)
            read_map(code, code->ancestor_pid, proc_inner_pid(code->ancestor_pid),
                     code->ancestor_start_ns);
    }
    read_map(code, code->pid, code->inner_pid, code->start_ns);
}

void generated_code_inherit(struct generated_code *child, const struct generated_code *parent)
{
    child->ancestor_pid = parent->ancestor_pid ? parent->ancestor_pid : parent->pid;
    child->ancestor_start_ns = parent->ancestor_pid ? parent->ancestor_start_ns : parent->start_ns;
}

static uint32_t unnamed_location(struct generated_code *code, struct writer *writer,
                                 uint64_t address, bool is_innermost)
{
    size_t number = map_get(&code->unnamed_by_address, address, 0);

    code->unnamed_samples += is_innermost;
    if (!number && code->unnamed.count < MAX_UNNAMED &&
        ARRAY_PUSH(&code->unnamed,
                   (struct unnamed_code){
                       address, writer_location(writer, code->module, VALUE_NULL, UNNAMED), 0})) {
        number = code->unnamed.count;
        map_put(&code->unnamed_by_address, address, 0, number);
    }
    if (number) {
        code->unnamed.items[number - 1].samples += is_innermost;
        return code->unnamed.items[number - 1].location;
    }
    if (!code->last_resort)
        code->last_resort = writer_location(writer, code->module, VALUE_NULL, UNNAMED);
    return code->last_resort;
}

uint32_t generated_code_location(struct generated_code *code, struct writer *writer,
                                 uint64_t address, int64_t time_ns, bool is_innermost)
{
    if (!code->module)
        code->module = writer_module(writer, "[jit]", NULL, NULL);
    if (time_ns - code->refreshed_ns >= REFRESH_NS) {
        code->refreshed_ns = time_ns;
        refresh(code);
    }

    struct interval *named = intervals_find(&code->names.code, address);

    if (!named)
        return unnamed_location(code, writer, address, is_innermost);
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

        map_remove(&code->unnamed_by_address, unnamed.address, 0);
        if (named) {
            writer_lines(writer, unnamed.location, &(struct source_line){.function = named->owner},
                         1);
            code->unnamed_samples -= unnamed.samples;
        } else {
            code->unnamed.items[kept++] = unnamed;
            map_put(&code->unnamed_by_address, unnamed.address, 0, kept);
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
