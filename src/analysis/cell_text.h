/* Cells as programs read them. */
#ifndef KYMOPROF_ANALYSIS_CELL_TEXT_H
#define KYMOPROF_ANALYSIS_CELL_TEXT_H

#include "analysis/sink.h"
#include "base/buffer.h"

void cell_add_number(struct buffer *out, struct cell cell, enum column_style style);
void cell_add_json(struct buffer *out, struct cell cell, enum column_style style);

#endif
