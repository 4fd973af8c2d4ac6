/* System-specific work at the start and the end of main. */
#ifndef KYMOPROF_OS_STARTUP_H
#define KYMOPROF_OS_STARTUP_H

#include <stdbool.h>

/* Readies the standard streams, and returns the arguments in UTF-8. */
char **startup_begin(char **argv);
/*
 * After a failed write to standard output, tells whether the pipe's reader has gone. This is true
 * only on Windows, as Linux sends SIGPIPE instead.
 */
bool startup_has_lost_reader(void);
/* Call it after flushing the streams. Returns `code`. */
int startup_end(int code);

#endif
