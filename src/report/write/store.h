/*
 * Writes the chunks of one or more sources to a file, within limits of size and age. For one
 * thread.
 *
 * For --keep-last, every chunk goes to two files. The younger file starts with the retained state
 * of earlier chunks, and replaces the older file once it covers enough time. So the report is whole
 * at any moment, and no event is read or encoded again.
 *
 * A recording's store survives a full disk: chunks wait in a backlog, and are written once there is
 * room.
 */
#ifndef KYMOPROF_REPORT_WRITE_STORE_H
#define KYMOPROF_REPORT_WRITE_STORE_H

#include "report/format/chunk.h"

enum { SMALLEST_SIZE_LIMIT_BYTES = 100000 };

struct store_limits {
    int64_t max_bytes, keep_ns; /* --max-size and --keep-last; 0 for no limit */
};

/* What happened to a recording's file. It is copied between processes, so has no pointers. */
struct store_outcome {
    /* The rows lost to a full disk, and the rows lost when the program overwrote the file. */
    int64_t unwritten_rows, overwritten_rows;
    bool was_put_back, was_overwritten, has_left_full_disk, is_lost;
    char other_path[4096]; /* where the report is, if not at the path that was given */
};

struct store;

/*
 * The caller keeps the descriptor. `path` is the file's name; with `keep_ns`, it must name a
 * regular file. All these functions set errno when they fail.
 */
struct store *store_create(int fd, const char *path, struct store_limits limits);
/*
 * Like store_create, for a running recording. Unless `fd` is a stream, the report is protected from
 * the program (see live_file.h), and `fd` may be redirected to another file. Call store_finish at
 * the end.
 */
struct store *store_create_live(int fd, const char *path, struct store_limits limits);
/* Adds a chunk. Checkpoints are ignored, except that CHUNK_FINAL marks a source as complete. */
bool store_add(struct store *store, const struct chunk *chunk);
/* Moves each whole chunk at the start of `stream` into `store`. Another store wrote `stream`. */
bool store_add_stream(struct store *store, struct buffer *stream);
/* Writes the bytes that are still in memory. Call this a few times a second for a live store. */
bool store_flush(struct store *store);
bool store_awaits_space(const struct store *store);
/* Writes the waiting chunks, and gives the report its name. Call this even after a failure. */
bool store_finish(struct store *store, struct store_outcome *outcome);
/*
 * Whether `max_bytes` is reached. Events are then dropped; other rows wait for their source's end.
 */
bool store_is_full(const struct store *store);
uint64_t store_written_bytes(const struct store *store);
void store_free(struct store *store);

#endif
