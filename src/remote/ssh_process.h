/* Starts and reaps the ssh client's process. Implemented once for each system. */
#ifndef KYMOPROF_REMOTE_SSH_PROCESS_H
#define KYMOPROF_REMOTE_SSH_PROCESS_H

#include <stdbool.h>

/* Returns a positive number that identifies the process, or -1 with errno. */
int ssh_process_start(char *const *words, const int streams[3]);
/* Returns true once the process has ended. `process` is then no longer valid. */
bool ssh_process_reap(int process, bool waits);
bool ssh_process_end(int process, bool by_force);
/* Like signals_catch, for the signals that are to be passed on to the remote program. */
int ssh_process_catch_signals(void);

#endif
