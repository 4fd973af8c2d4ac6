/* The ssh client as a process. Each system has its own. */
#ifndef KYMOPROF_REMOTE_SSH_PROCESS_H
#define KYMOPROF_REMOTE_SSH_PROCESS_H

#include <stdbool.h>

/* Returns a positive number for it, or -1 with errno. */
int ssh_process_start(char *const *words, const int streams[3]);
/* True once it has ended; the number is then spent. */
bool ssh_process_reap(int process, bool waits);
bool ssh_process_end(int process, bool by_force);
/* As signals_catch, for those that are meant for the far program. */
int ssh_process_catch_signals(void);

#endif
