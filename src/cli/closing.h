/* What `record` says when it is done. */
#ifndef KYMOPROF_CLI_CLOSING_H
#define KYMOPROF_CLI_CLOSING_H

#include "collect/supervisor.h"

/* Says what went wrong with the report itself, even under -q. False if anything did. */
bool closing_report_failures(const struct supervision *supervision);
void closing_summarize(const struct supervision *supervision);

#endif
