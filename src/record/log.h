/* The --log file, shared by all of a recording's processes and threads. */
#ifndef KYMOPROF_RECORD_LOG_H
#define KYMOPROF_RECORD_LOG_H

#include "base/error.h"

/* Appends to `path`, beginning with what a bug report needs to know about this machine. */
bool log_open(const char *path, struct error *err);
/* Like log_open, but takes over an open descriptor. */
void log_open_descriptor(int fd);
/* Returns -1 if there is no log. */
int log_descriptor(void);
void log_line(const char *format, ...) PRINTF_LIKE(1);
/* Logs the operating system's version and limits. Implemented once for each system. */
void log_machine(void);

#endif
