/* What the files that make up the reader share. */
#ifndef KYMOPROF_REPORT_READ_READER_INTERNAL_H
#define KYMOPROF_REPORT_READ_READER_INTERNAL_H

#include "base/group_by.h"
#include "os/file.h"
#include "report/format/catalog.h"
#include "report/format/time_map.h"
#include "report/read/reader.h"

struct chunk_list {
    ARRAY(struct chunk_place) places;
};

/* Translates a source's dense ids to the report's ids. An entry is 0 until it is known. */
struct id_table {
    uint32_t *ids;
    size_t size;
};

struct source_state {
    struct report_source facts;
    size_t file;
    /* Set if the files contain this source twice. The chunks of the second copy are ignored. */
    bool repeated;
    bool is_dated;
    bool may_hold_secrets; /* its writer predates redaction, so the reader redacts */
    struct time_map times;
    struct chunk_list chunks[TABLE_COUNT];
    struct id_table names, stacks;
    struct map far_names;          /* the ids that are too high for `names` */
    struct map processes, threads; /* from a stored key to the report's id */
    uint32_t gap_note;             /* the name id of a sentence about the source's gaps, or 0 */
    bool has_lost_rows;
    int64_t gaps_start_ns, gaps_end_ns; /* the span that covers all lost rows */
};

#define NO_LIMITS "KYMOPROF_NO_LIMITS"

/* The most that a report may hold once it is decompressed. */
struct allowance {
    uint64_t rows, text_bytes;
    uint64_t frames; /* the sum of the depths of all stacks in use */
};

struct report {
    char *path;
    struct path_list files;
    int last_fd;                       /* the descriptor of the last of `files`, or -1 */
    uint64_t opened_bytes, size_bytes; /* the files' total size; `opened_bytes` omits `last_fd` */
    struct allowance allowance;
    uint64_t decoded_text_bytes;
    struct chunk_file file;
    struct progress *progress;
    size_t open_file;
    struct codec *codec;
    GROUPS(struct source_state) sources; /* by their ids in the files */
    ARRAY(struct report_process) processes;
    ARRAY(struct report_thread) threads;
    /* For report_entity_row: each entity's source, and then its row as stored. */
    ARRAY(int64_t) entity_rows[TABLE_THREADS + 1];
    ARRAY(struct report_gap) gaps;
    ARRAY(struct report_loss) losses;
    bool has_loaded_losses;
    struct map first_losses; /* from source and coverage key to an index in `losses`, plus 1 */
    uint64_t loss_text_bytes;
    struct map known_tids; /* the set of (process, tid) pairs of all threads */
    struct interner names, warnings;
    uint32_t defect; /* the id of the first warning about lost data, or 0 */
    struct map demangled_names;
    struct map redacted_names; /* from a name with secrets to its redacted name */
    struct columns string_columns;
    struct stack_tree *stack_tree; /* NULL until needed */
    struct arg_cache *args;        /* NULL until needed */
    bool failed;
    struct error failure;
};

/* Adds a warning that the report is incomplete. */
void report_warn_of_defect(struct report *report, const char *format, ...) PRINTF_LIKE(2);
/* Sets `allowance` from the report's size, and fails the report if it has too many rows. */
void report_apply_limits(struct report *report);
/* Returns whether `amount` is at most `allowed`. If not, fails the report. */
bool report_is_within(struct report *report, uint64_t amount, uint64_t allowed, const char *what);
/* Decodes a chunk with its stored ids and times. Returns false after damage or a failure. */
bool report_read_chunk(struct report *report, size_t source, const struct chunk_place *place,
                       uint32_t wanted, struct columns *out);
/* Allocates `ids` with room for the ids that the source defines in `table`. */
bool report_size_id_table(struct report *report, size_t source, enum table table,
                          struct id_table *ids);
uint32_t report_resolve_name(struct report *report, size_t source, int64_t stored);
/* Like report_resolve_name, but removes secrets if the source is in format 1.4, which kept them. */
uint32_t report_resolve_command(struct report *report, size_t source, int64_t stored);
uint32_t report_resolve_stack(struct report *report, size_t source, int64_t stored);
/* Translates a stored id of any type from TYPE_STRING to TYPE_STACK. */
uint32_t report_resolve(struct report *report, size_t source, enum column_type type,
                        int64_t stored);
/* Converts each source's start and end from its own clock to the report's. */
void report_align_sources(struct report *report);
void report_load_entities(struct report *report);
void report_load_gaps(struct report *report);
/* Adds a loss, and makes its `detail` from `wording`. */
void report_add_loss(struct report *report, struct report_loss loss, const char *wording);
void report_migrate_losses_of_1_4(struct report *report);
/* Add sentences to the `detail` of scanned coverage rows, which need process, status and form. */
void report_add_losses_to_coverage(struct report *report, size_t source, struct columns *rows);
void report_add_gaps_to_coverage(struct report *report, size_t source, struct columns *rows);
/* Returns the index of the first chunk with `highest` >= `id`, or the number of chunks if none. */
size_t chunk_list_find(const struct chunk_list *chunks, int64_t id);
void arg_cache_free(struct arg_cache *cache);
void stack_tree_free(struct stack_tree *tree);

static inline bool id_table_holds(const struct id_table *table, int64_t stored)
{
    return stored > 0 && (uint64_t)stored < table->size;
}

static inline uint32_t id_table_get(const struct id_table *table, int64_t stored)
{
    return id_table_holds(table, stored) ? table->ids[stored] : 0;
}

#endif
