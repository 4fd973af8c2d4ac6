/* The CPU samples and context switches of an Nsight Systems export. */
#include "import/core/frames.h"
#include "import/cupti/cupti.h"

enum { CHAIN_ID, CHAIN_SYMBOL, CHAIN_MODULE };

/* Builds the stack of sample `id`, advancing `chains`. Samples and chains are both in id order. */
static uint32_t take_stack(struct query *chains, int64_t id, bool *is_cut)
{
    struct database *database = chains->database;

    for (; chains->statement && query_integer(chains, CHAIN_ID) <= id; query_next(chains)) {
        struct slice symbol = database_string(database, query_integer(chains, CHAIN_SYMBOL));
        struct slice module = database_string(database, query_integer(chains, CHAIN_MODULE));

        if (query_integer(chains, CHAIN_ID) < id)
            continue;
        if (slice_is(symbol, "[Max depth]") || slice_is(symbol, "[Broken backtraces]"))
            *is_cut = true;
        else
            import_add_frame(database->importer,
                             import_frame_named(database->importer, symbol, module));
    }
    return import_take_stack(database->importer);
}

void nsys_read_samples(struct database *database)
{
    enum { ID, TIME, THREAD, CYCLES, COUNT };
    struct importer *importer = database->importer;
    struct query rows =
        query_table(database, "COMPOSITE_EVENTS", "id start globalTid cpuCycles", "ORDER BY 1");
    struct query chains = query_table(database, "SAMPLING_CALLCHAINS",
                                      "id symbol module stackDepth", "ORDER BY 1, 4");
    int64_t values[COUNT];

    query_next(&chains);
    while (query_next(&rows)) {
        bool is_cut = false;

        query_integers(&rows, 0, values, COUNT);

        /* A sample with no cycles was taken as its thread left the CPU. */
        uint32_t kind = import_word(importer, values[CYCLES] == 0 ? "wait" : "cpu");
        uint32_t stack = take_stack(&chains, values[ID], &is_cut);
        int64_t *row = import_sample_row(importer, nsys_thread(importer, values[THREAD]),
                                         values[TIME], kind, stack);

        /* Each sample weighs 1, as the export doesn't say if its period is in cycles or in ns. */
        row[SAMPLE_WEIGHT] = 1;
        row[SAMPLE_UNIT] = import_word(importer, UNIT_SAMPLES);
        row[SAMPLE_ROOTED] = is_cut ? 0 : VALUE_NULL;
        import_add_row(importer);
    }
    query_end(&chains);
}

struct last_switch {
    int64_t time_ns, cpu;
    bool is_known, is_in;
};

void nsys_read_switches(struct database *database)
{
    enum { TIME, THREAD, IS_IN, CPU, COUNT };
    struct importer *importer = database->importer;
    struct query rows =
        query_table(database, "SCHED_EVENTS", "start globalTid isSchedIn cpu", "ORDER BY 1");
    GROUPS(struct last_switch) by_thread = {0};
    int64_t values[COUNT];

    while (query_next(&rows)) {
        query_integers(&rows, 0, values, COUNT);

        uint32_t thread = nsys_thread(importer, values[THREAD]);
        struct last_switch *last = GROUP_OF(&by_thread, thread, 0, (struct last_switch){0});

        if (!import_allocated(importer, last))
            continue;
        if (last->is_known) {
            int64_t *row = import_row(importer, TABLE_THREAD_STATES);

            row[STATE_THREAD] = thread;
            row[STATE_START] = last->time_ns;
            row[STATE_DURATION] = duration_between(last->time_ns, values[TIME]);
            row[STATE_NAME] = import_word(importer, last->is_in ? "running" : STATE_OFF_CPU);
            row[STATE_CPU] = last->is_in ? last->cpu : VALUE_NULL;
            import_add_row(importer);
        }
        *last = (struct last_switch){values[TIME], values[CPU], true, values[IS_IN] > 0};
    }
    GROUPS_FREE(&by_thread);
}
