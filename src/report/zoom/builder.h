/*
 * Makes a source's zoom levels as its chunks are written.
 *
 * A chunk of level 1 sums up its table's chunks since the previous level 1 chunk, in a 32nd of
 * their rows. A chunk of level 2 does the same for level 1, and so on. Levels are cut by row count
 * and not by time. That makes them finer where events are denser, and keeps both this builder's
 * memory and a killed report's unsummed tail small.
 */
#ifndef KYMOPROF_REPORT_ZOOM_BUILDER_H
#define KYMOPROF_REPORT_ZOOM_BUILDER_H

#include "report/format/block.h"

struct zoom_builder;

/* Appends a chunk with these flags. All these functions set errno when they fail. */
typedef bool zoom_output(void *context, struct block *block, uint16_t flags);

struct zoom_builder *zoom_builder_create(zoom_output *output, void *context);
/* Call zoom_builder_prepare before appending each block, and zoom_builder_add after. */
bool zoom_builder_prepare(struct zoom_builder *builder, struct block *block);
bool zoom_builder_add(struct zoom_builder *builder, struct block *block, uint32_t chunk_bytes);
/* Sums up the remaining rows, if there are enough to be worth a chunk. More blocks may follow. */
bool zoom_builder_finish(struct zoom_builder *builder);
void zoom_builder_free(struct zoom_builder *builder);

#endif
