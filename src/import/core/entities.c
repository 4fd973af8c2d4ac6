/* The processes, threads and devices of an import. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "import/core/importer.h"

/* Bits added to map keys, so that a name id or a caller's key never collides with a pid or tid. */
#define NAMED (UINT64_C(1) << 32)
#define DISTINCT (UINT64_C(2) << 32)

static bool has_room(struct importer *importer)
{
    return importer->processes.count + importer->threads.count < MAX_IMPORTED_THREADS ||
           import_fail(importer,
                       "%s has more than %s processes and threads, which is the limit; record less",
                       importer->path, text_count(MAX_IMPORTED_THREADS).text);
}

static uint32_t find_process(struct importer *importer, int64_t key, uint64_t scope,
                             struct imported_process added)
{
    size_t id = map_get(&importer->process_by_pid, (uint64_t)key, scope);

    if (id || !has_room(importer))
        return (uint32_t)id;
    id = importer->processes.count;
    added.rank = VALUE_NULL;
    return import_allocated(importer,
                            ARRAY_PUSH(&importer->processes, added) &&
                                map_put(&importer->process_by_pid, (uint64_t)key, scope, id))
               ? (uint32_t)id
               : 0;
}

static uint32_t find_thread(struct importer *importer, int64_t key, uint64_t scope,
                            struct imported_thread added)
{
    size_t id = map_get(&importer->thread_by_tid, (uint64_t)key, scope);

    if (id || !has_room(importer))
        return (uint32_t)id;
    id = importer->threads.count;
    return import_allocated(importer,
                            ARRAY_PUSH(&importer->threads, added) &&
                                map_put(&importer->thread_by_tid, (uint64_t)key, scope, id))
               ? (uint32_t)id
               : 0;
}

uint32_t import_process(struct importer *importer, int64_t pid)
{
    return find_process(importer, pid, 0, (struct imported_process){.pid = pid});
}

uint32_t import_named_process(struct importer *importer, uint32_t name)
{
    return find_process(importer, name, NAMED,
                        (struct imported_process){.pid = VALUE_NULL, .command = name});
}

uint32_t import_distinct_process(struct importer *importer, int64_t key)
{
    return find_process(importer, key, DISTINCT, (struct imported_process){.pid = VALUE_NULL});
}

uint32_t import_thread(struct importer *importer, uint32_t process, int64_t tid)
{
    return find_thread(importer, tid, process, (struct imported_thread){process, 0, tid});
}

uint32_t import_named_thread(struct importer *importer, uint32_t process, uint32_t name)
{
    return find_thread(
        importer, name, NAMED | process,
        (struct imported_thread){process, name,
                                 name ? -1 - (int64_t)importer->threads.count : VALUE_NULL});
}

static uint32_t numbered_name(struct importer *importer, const char *word, int64_t number)
{
    char text[64];

    snprintf(text, sizeof text, "%s %" PRId64, word, number);
    return import_word(importer, number == VALUE_NULL ? word : text);
}

uint32_t import_stream_thread(struct importer *importer, int64_t device, int64_t stream)
{
    uint32_t process = import_named_process(importer, numbered_name(importer, "device", device));

    uint32_t thread = import_thread(importer, process, stream);

    importer->threads.items[thread].name = numbered_name(importer, "stream", stream);
    return thread;
}

static void add_device(struct importer *importer, const int64_t *row, bool is_described)
{
    uint64_t device = (uint64_t)row[DEVICE_NUMBER], key = map_get(&importer->devices, device, 0);

    if (row[DEVICE_NUMBER] == VALUE_NULL || map_get(&importer->devices, device, is_described))
        return;
    key = key ? key : (uint64_t)writer_new_key(importer->writer);
    import_allocated(importer, map_put(&importer->devices, device, 0, key) &&
                                   map_put(&importer->devices, device, is_described, key));
    writer_entity_row(importer->writer, TABLE_DEVICES, (int64_t)key, row, MAX_COLUMNS);
}

void import_device(struct importer *importer, int64_t device, uint32_t name, uint32_t uuid,
                   const int64_t limits[DEVICE_LIMIT_COUNT])
{
    int64_t row[MAX_COLUMNS];

    memcpy(row, importer->blank_rows[TABLE_DEVICES], sizeof row);
    row[DEVICE_NUMBER] = device;
    row[DEVICE_UUID] = uuid;
    row[DEVICE_NAME] = name;
    for (int i = 0; limits && i < DEVICE_LIMIT_COUNT; i++)
        row[device_limit_columns[i]] = limits[i];
    add_device(importer, row, name || uuid || limits);
}

void import_device_row(struct importer *importer, const int64_t *row)
{
    if (memcmp(row + 1, importer->blank_rows[TABLE_DEVICES] + 1, (MAX_COLUMNS - 1) * sizeof *row) !=
        0)
        add_device(importer, row, true);
}

void import_identify_unknown_process(struct importer *importer, uint32_t process)
{
    uint32_t unknown = import_unknown_process(importer);

    if (unknown && process != unknown && !importer->processes.items[unknown].same_as)
        importer->processes.items[unknown].same_as = process;
}

static void write_threads(struct importer *importer)
{
    for (size_t id = 1; id < importer->threads.count; id++) {
        const struct imported_thread *thread = &importer->threads.items[id];
        int64_t row[] = {[THREAD_PROCESS] = thread->process,
                         [THREAD_TID] = thread->tid,
                         [THREAD_NAME] = thread->name,
                         [THREAD_LABEL] = 0};

        if (thread->is_used) {
            importer->processes.items[thread->process].is_used = true;
            writer_entity(importer->writer, TABLE_THREADS, (int64_t)id, row);
        }
    }
}

/* Sets the source's rank, unless its processes have different ranks. */
static void settle_rank(struct importer *importer)
{
    int64_t rank = VALUE_NULL;

    for (size_t id = 1; id < importer->processes.count; id++) {
        int64_t own = importer->processes.items[id].rank;

        if (own != VALUE_NULL && rank != VALUE_NULL && own != rank) {
            importer->rank = VALUE_NULL;
            return;
        }
        rank = own == VALUE_NULL ? rank : own;
    }
    importer->rank = rank == VALUE_NULL ? importer->rank : rank;
}

static void write_processes(struct importer *importer)
{
    struct imported_process *processes = importer->processes.items;

    assert(processes);
    for (size_t id = 1; id < importer->processes.count; id++)
        processes[processes[id].same_as].is_used |= processes[id].is_used;
    for (size_t id = 1; id < importer->processes.count; id++) {
        int64_t *row = import_row(importer, TABLE_PROCESSES);

        row[PROCESS_PID] = processes[id].pid;
        row[PROCESS_SAME_AS] = processes[id].same_as;
        row[PROCESS_RANK] = processes[id].rank == VALUE_NULL ? importer->rank : processes[id].rank;
        row[PROCESS_COMMAND] = processes[id].command;
        if (processes[id].is_used && !processes[id].is_written)
            writer_entity_row(importer->writer, TABLE_PROCESSES, (int64_t)id, row, MAX_COLUMNS);
    }
}

/*
 * Returns the command of the process given to import_identify_unknown_process, or else the command
 * that all processes share, or else 0.
 */
static uint32_t find_command(const struct importer *importer)
{
    const struct imported_process *processes = importer->processes.items;
    uint32_t command = 0;
    size_t count = 0;

    for (size_t id = 1; id < importer->processes.count; id++) {
        if (processes[id].same_as && processes[id].is_used)
            return processes[processes[id].same_as].command;
        if (processes[id].is_used && processes[id].pid != VALUE_NULL &&
            (count == 0 || processes[id].command != command)) {
            command = processes[id].command;
            count++;
        }
    }
    return count == 1 ? command : 0;
}

void import_write_entities(struct importer *importer)
{
    settle_rank(importer);
    write_threads(importer);
    write_processes(importer);
    if (!importer->command)
        importer->command = find_command(importer);
}
