/*
 * Passes each signal that we get on to the target, exactly once.
 *
 * A signal to the whole process group or job (Ctrl-C, `kill -PGID`, scancel) reaches the target by
 * itself, but looks the same to us as a signal sent to us alone. So an idle witness process runs in
 * our group: if the witness got a signal too, then so did the target. Giving the target a group of
 * its own instead would break job control in pipelines.
 */
#ifndef KYMOPROF_RECORD_SUPERVISE_POSIX_RELAY_H
#define KYMOPROF_RECORD_SUPERVISE_POSIX_RELAY_H

#include <signal.h>
#include <stdbool.h>

struct relay {
    int target_pid;
    int witness_pid, witness_fd;
    int terminal_fd; /* for handing the terminal to the target; or -1 */
    bool stop_was_asked;
};

/* Block all signals first. If the witness fails, we relay every signal but the terminal's. */
void relay_start(struct relay *relay, int target_pid);
void relay_signal(struct relay *relay, const siginfo_t *info);
/* Call it when the target stops. If job control stopped it, we stop too, so the shell notices. */
void relay_stop(struct relay *relay, int number);
/*
 * If the target has called setpgid, makes its new group the terminal's foreground group, as it
 * would be in a bare run. Call this regularly.
 */
void relay_terminal(struct relay *relay);
void relay_end(struct relay *relay);

#endif
