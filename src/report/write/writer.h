/*
 * Writes one source of a report. Any thread may call any function.
 *
 * Rows are gathered in blocks, which are queued for a background thread that compresses and writes
 * them. Callers wait only if that thread falls far behind. Pending definitions and entities are
 * queued before every block of events, so a file that is cut anywhere never uses an undefined id.
 *
 * Memory is bounded. When a cache of strings, stacks or sets of arguments is full it is emptied,
 * and values that come again get new ids. The reader merges equal strings and equal stacks.
 *
 * After a failure, all further rows are discarded, and writer_failure gives the cause.
 */
#ifndef KYMOPROF_REPORT_WRITE_WRITER_H
#define KYMOPROF_REPORT_WRITE_WRITER_H

#include "base/array.h"
#include "report/format/args.h"
#include "report/write/store.h"

enum { MAX_STRING_BYTES = 1 << 20 };

struct writer;

/* `name` is for messages. The caller keeps the descriptor. */
struct writer *writer_create(int fd, const char *name, struct error *err);
/* Creates a writer with a live store, for a recording. `path` must be the file's real path. */
struct writer *writer_create_live(int fd, const char *path, struct store_limits limits,
                                  struct error *err);
/* Whether the limit on size is reached, so that more events would be discarded. */
bool writer_is_full(struct writer *writer);
bool writer_awaits_space(struct writer *writer);
/* Disables faster, weaker compression when the queue is long. Call this before adding rows. */
void writer_never_hurry(struct writer *writer);
/* Queues pending definitions and entities now, without waiting for the next block of events. */
void writer_flush(struct writer *writer);
/* Writes all queued rows, and marks the source complete. Call it again if more rows follow. */
void writer_seal(struct writer *writer);
/* Ends a live writer. Nothing more is written afterwards. */
void writer_finish(struct writer *writer, struct store_outcome *outcome);
/* Waits until all queued rows have been written. */
void writer_sync(struct writer *writer);
/* Call this if the producer ran out of memory, so that the report is not marked complete. */
void writer_fail_no_memory(struct writer *writer);
/* Returns the errno of the writer's failure, or 0 if it has not failed. */
int writer_failure(struct writer *writer);
uint64_t writer_written_bytes(struct writer *writer);
void writer_free(struct writer *writer);

/* These functions return the ids of definitions. NULL and the empty string get id 0. */
uint32_t writer_bytes(struct writer *writer, const char *bytes, size_t size);
uint32_t writer_string(struct writer *writer, const char *text);
/*
 * Like writer_string, but removes secrets first. Use this for command lines, and for the names of
 * processes and threads, which programs often make from command lines.
 */
uint32_t writer_command(struct writer *writer, const char *text);
/*
 * Like writer_bytes, but always returns a new id, for a name that may be used only once. After
 * `expires_ns` only keyed rows may use the id, so that --keep-last can drop the name.
 */
uint32_t writer_passing_bytes(struct writer *writer, const char *bytes, size_t size,
                              int64_t expires_ns);
/*
 * Returns the id for an event's column `arg_set`, or 0 for an empty list, and clears the list.
 * Secrets are removed. While recording, do not keep the id for later events: --keep-last lets a set
 * expire within seconds, unless a keyed row uses it.
 */
uint32_t writer_arg_set(struct writer *writer, struct arg_list *args);
uint32_t writer_module(struct writer *writer, const char *name, const char *path,
                       const char *build_id);
/* Each call makes a new location, so callers must cache the ids. */
uint32_t writer_location(struct writer *writer, uint32_t module, int64_t address,
                         const char *function);
uint32_t writer_stack(struct writer *writer, const uint32_t *locations_innermost_first,
                      size_t depth);
/* Returns the stack that is `stack` plus one inner frame. `stack` may be 0. */
uint32_t writer_call(struct writer *writer, uint32_t stack, uint32_t location);

struct source_line {
    const char *function; /* NULL keeps the location's function */
    const char *file;
    int line;
};

/*
 * Gives a location its source lines: first the line in its own function, then the line in each call
 * inlined there. This may be called long after writer_location, so that reading debug information
 * never delays samples.
 */
void writer_lines(struct writer *writer, uint32_t location, const struct source_line *lines,
                  size_t count);

/* Like writer_location and writer_lines, but these take string ids. writer_line adds one line. */
uint32_t writer_named_location(struct writer *writer, uint32_t module, int64_t address,
                               uint32_t function);
void writer_line(struct writer *writer, uint32_t location, size_t depth, uint32_t function,
                 uint32_t file, int64_t line);

/* A key that no other row of this source has. */
int64_t writer_new_key(struct writer *writer);
/* Adds or replaces a row of a table with ROLE_ENTITY. Columns from `column_count` on are NULL. */
void writer_entity_row(struct writer *writer, enum table table, int64_t key, const int64_t *row,
                       int column_count);
/* Like writer_entity_row, for an array whose size gives the number of columns. */
#define writer_entity(writer, table, key, ...)                                                     \
    writer_entity_row(writer, table, key, (__VA_ARGS__), (int)COUNT_OF((__VA_ARGS__)))

/* One thread's rows for one table of events. Set `writer` and `table`, and zero the rest. */
struct event_stream {
    struct writer *writer;
    enum table table;
    struct block *plain, *keyed;
};

/* Queues a full block and starts another. Returns false if memory runs out. */
bool event_stream_renew(struct event_stream *stream, struct block **block);
/* Queues the rows so far. Call this before the stream goes away. */
void event_stream_flush(struct event_stream *stream);

/*
 * Adds a row, whose columns from `column_count` on are NULL. With a nonzero `key`, it replaces any
 * earlier row with that key. To end an open span, add its row again with a duration.
 */
static inline void event_stream_add(struct event_stream *stream, int64_t key, const int64_t *row,
                                    int column_count)
{
    struct block **block = key ? &stream->keyed : &stream->plain;

    if ((*block && (*block)->rows < BLOCK_ROWS) || event_stream_renew(stream, block))
        block_add(*block, key, row, column_count);
}

#define EVENT_STREAM_ADD(stream, key, row) event_stream_add(stream, key, row, (int)COUNT_OF(row))

#endif
