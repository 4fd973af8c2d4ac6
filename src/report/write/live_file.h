/*
 * The file of a running recording. The recorded program may fill the disk, or delete, move or
 * overwrite the report, and this file copes with each of those.
 *
 * Overwriting destroys what was written, so all later events would lack their definitions. The
 * start of the report and its definitions are therefore also kept in memory, and a new file begins
 * with them.
 */
#ifndef KYMOPROF_REPORT_WRITE_LIVE_FILE_H
#define KYMOPROF_REPORT_WRITE_LIVE_FILE_H

#include "report/write/backlog.h"
#include "report/write/chunk_writer.h"
#include "report/write/store.h"

struct live_file;

/* `path` must outlive the result. All these functions set errno when they fail. */
struct live_file *live_file_create(int fd, const char *path, struct store_limits limits);
/* Call this with every chunk that the chunk_writer gets. */
void live_file_note(struct live_file *live, const struct chunk *chunk);
/* Writes what fits, and leaves the rest pending. With `is_last`, a full disk is a failure. */
bool live_file_write(struct live_file *live, struct chunk_writer *chunks, bool is_last);
/* Creates a backlog for the chunks that arrive while the disk is full. */
struct backlog *live_file_create_backlog(const struct live_file *live);
/* Returns the report's current path, or NULL while the report is deleted. */
const char *live_file_path(const struct live_file *live);
/* Gives the report its final name, and records what happened in `outcome`. */
bool live_file_finish(struct live_file *live, struct store_outcome *outcome);
/* Moves the report to TMPDIR. Call this after live_file_finish if the disk is still full. */
bool live_file_move_to_temporary(struct live_file *live, struct store_outcome *outcome);
void live_file_free(struct live_file *live);

#endif
