/* The table of `diff` for a terminal. */
#ifndef KYMOPROF_RENDER_DIFF_TEXT_H
#define KYMOPROF_RENDER_DIFF_TEXT_H

#include "analysis/diff/change.h"

/* Each cell shows its own unit, as the rows of a column have different units. */
extern const struct diff_layout diff_text_layout;

#endif
