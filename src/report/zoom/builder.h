/*
 * Makes a source's zoom levels as its chunks are written.
 *
 * A chunk of level 1 sums up its table's chunks since the previous level 1 chunk, in 1/32 as many
 * rows. A chunk of level 2 does the same for level 1, and so on. A zoom chunk covers a number of
 * rows, not a span of time. So it is finer where events are denser, the builder needs little
 * memory, and a killed recording leaves few rows without a zoom chunk.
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
/* Writes zoom chunks for the remaining rows, unless they are few. More blocks may follow. */
bool zoom_builder_finish(struct zoom_builder *builder);
void zoom_builder_free(struct zoom_builder *builder);

#endif
