/*
 * Keeps secrets out of reports. Use this function for command lines, and for the names of
 * processes and threads, which programs often make from command lines.
 *
 * A source's column `secrets_kept` says whether its writer removed secrets or was asked not to.
 * Format 1.4 has NULL there, so its secrets are removed when the report is read or copied.
 */
#ifndef KYMOPROF_REPORT_WRITE_COMMANDS_H
#define KYMOPROF_REPORT_WRITE_COMMANDS_H

#include "report/write/writer.h"

/* Like writer_string, but removes secrets first. */
uint32_t writer_command(struct writer *writer, const char *text);

#endif
