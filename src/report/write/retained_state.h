/*
 * The rows that a file needs before any further events: each source's definitions and entities, its
 * heap sites, and its open spans. --keep-last starts each new file with them, and --max-size ends
 * the file with them.
 *
 * The rows stay compressed, in chunks. Whenever a source's chunks have doubled in size they are
 * compacted: replaced keyed rows go, and so do expired strings and sets of arguments that no kept
 * row uses.
 */
#ifndef KYMOPROF_REPORT_WRITE_RETAINED_STATE_H
#define KYMOPROF_REPORT_WRITE_RETAINED_STATE_H

#include "report/format/chunk.h"

enum retention {
    RETAIN_FOR_NEW_FILE,
    /* For a file that hit --max-size. Keeps ended spans too, as the file may have them as open. */
    RETAIN_FOR_END_OF_FILE,
    /* Like RETAIN_FOR_END_OF_FILE, but for a pause in writing, after which more events follow. */
    RETAIN_OVER_GAP,
};

struct retained_state;

/* Receives chunks. After the chunks of a complete source comes an empty one with CHUNK_FINAL. */
typedef bool chunk_output(void *context, const struct chunk *chunk);

struct retained_state *retained_state_create(enum retention purpose);
/* Call this for every chunk, even one that isn't kept. All these functions set errno on failure. */
bool retained_state_add(struct retained_state *state, const struct chunk *chunk);
/* Whether retained_state_add would keep this chunk's rows. */
bool retained_state_keeps(const struct chunk_header *header);
size_t retained_state_size_bytes(const struct retained_state *state);
/*
 * Frees memory after a flood of distinct names. Drops the strings and sets of arguments that no
 * retained row uses, and that are too old to be in the writer's cache. If a later event does refer
 * to a dropped string or set, it shows as LOST_NAME.
 */
bool retained_state_drop_texts(struct retained_state *state);
bool retained_state_write_all(struct retained_state *state, chunk_output *output, void *context);
/* Writes one source's rows, and then forgets them. */
bool retained_state_move(struct retained_state *state, uint64_t source, chunk_output *output,
                         void *context);
void retained_state_free(struct retained_state *state);

#endif
