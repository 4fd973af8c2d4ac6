/* The first and the last thing that kymoprof does. */
#ifndef KYMOPROF_OS_STARTUP_H
#define KYMOPROF_OS_STARTUP_H

#include <stdbool.h>

/* Readies the standard streams, and returns the arguments in UTF-8. */
char **startup_begin(char **argv);
/* After a write to standard output failed: whether that is where Linux would end us by SIGPIPE. */
bool startup_has_lost_reader(void);
/* Once the streams are flushed. Returns `code`. */
int startup_end(int code);

#endif
