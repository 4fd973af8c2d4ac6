/*
 * Adds files, lines and inlined calls, or the kernel's function names, to locations that are
 * already in the report. Finding those can take seconds, so a namer has a thread of its own.
 */
#ifndef KYMOPROF_RECORD_NAMING_NAMER_H
#define KYMOPROF_RECORD_NAMING_NAMER_H

#include "record/naming/module.h"
#include "record/recording.h"

/* Runs shorter than this get no source lines, as loading debug information takes 50 to 150 ms. */
#define SHORTEST_NAMED_RUN_NS (20 * NS_PER_MS)

struct lookup {
    struct module *module;
    uint64_t address;
    uint32_t location;
};

struct lookup_list {
    ARRAY(struct lookup) lookups;
};

struct namer {
    struct writer *writer;
    struct namer_losses *losses;
    pthread_t thread;
    bool running;
    _Atomic int64_t deadline_ns;
    struct symbol_table kernel_symbols;
    bool kernel_loaded;
    struct buffer texts;

    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    struct lookup_list waiting;
    bool is_idle, has_answered;
};

void namer_init(struct namer *namer, struct recording *recording);
/* `module` is NULL for the kernel. */
void namer_ask(struct namer *namer, struct module *module, uint64_t address, uint32_t location);
/* Starts the thread. Call it once the run has lasted SHORTEST_NAMED_RUN_NS. */
void namer_begin(struct namer *namer);
/* Finishes the waiting lookups, within a time limit. */
void namer_finish(struct namer *namer);

#endif
