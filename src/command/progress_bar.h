/* The progress bar of a long import or export. */
#ifndef KYMOPROF_COMMAND_PROGRESS_BAR_H
#define KYMOPROF_COMMAND_PROGRESS_BAR_H

#include "base/progress.h"

/* Restarts the program's one progress bar. Returns NULL unless standard error is a terminal. */
struct progress *progress_bar_begin(const char *label);
/* Erases the bar. It is drawn again when there is more progress. */
void progress_bar_hide(void);

#endif
