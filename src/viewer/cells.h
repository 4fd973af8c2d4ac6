/* Writes the timeline's visible cells as JSON. docs/reference/viewer.md gives the format. */
#ifndef KYMOPROF_VIEWER_CELLS_H
#define KYMOPROF_VIEWER_CELLS_H

#include "analysis/timeline/lanes.h"

bool json_add_cells(struct buffer *out, const struct lanes *lanes, struct lanes_view *view,
                    struct error *err);

#endif
