/*
 * A bounded queue of chunks that wait in memory until they can be written.
 *
 * Up to `chunk_bytes`, all chunks are kept. After that, events are dropped and counted, and only
 * what later events need is kept: definitions, entities and keyed rows. If those exceed
 * `definition_bytes`, the backlog takes nothing more.
 */
#ifndef KYMOPROF_REPORT_WRITE_BACKLOG_H
#define KYMOPROF_REPORT_WRITE_BACKLOG_H

#include "report/write/retained_state.h"

struct backlog_limits {
    size_t chunk_bytes, definition_bytes;
    bool compacts; /* if set, compacts definitions so that more fit, which costs CPU time */
};

struct backlog;

struct backlog *backlog_create(struct backlog_limits limits, enum gap_cause cause);
/* Fails with ENOSPC or ENOMEM. After one failure, every later call fails too. */
bool backlog_add(struct backlog *backlog, const struct chunk *chunk);
/* Counts a chunk's events for `gaps`, without storing the chunk. Call before any backlog_add. */
bool backlog_count(struct backlog *backlog, const struct chunk_header *header);
/* Writes a row of `gaps` for each source that had events, and then all the waiting chunks. */
bool backlog_write(struct backlog *backlog, chunk_output *output, void *context);
int64_t backlog_lost_rows(const struct backlog *backlog);
/* The errno of backlog_add's failure, or 0. */
int backlog_failure(const struct backlog *backlog);
void backlog_free(struct backlog *backlog);

#endif
