/* Describes a report and its timeline to the page. docs/reference/viewer.md has the fields. */
#ifndef KYMOPROF_VIEWER_DESCRIPTION_H
#define KYMOPROF_VIEWER_DESCRIPTION_H

#include "analysis/timeline/lanes.h"
#include "analysis/timeline/search.h"

bool json_add_description(struct buffer *out, const struct lanes *lanes, const char *title,
                          const char *baseline, uint64_t version, struct error *err);
/* Adds the timeline's cells that are in `view`, with their names and stacks. */
bool json_add_cells(struct buffer *out, const struct lanes *lanes, struct lanes_view *view,
                    struct error *err);
/* Adds a search's match with the fields that identify its lane, or null if there was no match. */
void json_add_match(struct buffer *out, const struct report *report, const struct match *match);

#endif
