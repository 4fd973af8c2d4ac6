/* The first and the last thing that kymoprof does. */
#ifndef KYMOPROF_OS_STARTUP_H
#define KYMOPROF_OS_STARTUP_H

/* Readies the standard streams, and returns the arguments in UTF-8. */
char **startup_begin(char **argv);
/* Once the streams are flushed. Returns `code`. */
int startup_end(int code);

#endif
