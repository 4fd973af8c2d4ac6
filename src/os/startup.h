/* System-specific work at the start and the end of main. */
#ifndef KYMOPROF_OS_STARTUP_H
#define KYMOPROF_OS_STARTUP_H

#include <stdbool.h>

/* Readies the standard streams, and returns the arguments in UTF-8. */
char **startup_begin(char **argv);
/*
 * Whether a write to standard output failed because the pipe's reader has gone. Always false on
 * Linux, which sends SIGPIPE instead.
 */
bool startup_has_lost_reader(void);
/* Call it after flushing the streams. Returns `code`. */
int startup_end(int code);

#endif
