/*
 * Checks a process's files and environment for signs of each running collector's library. Coverage
 * can then tell a process that had nothing to record from one that the collector missed.
 */
#ifndef KYMOPROF_RECORD_PROCESSES_POSIX_EVIDENCE_H
#define KYMOPROF_RECORD_PROCESSES_POSIX_EVIDENCE_H

#include "record/naming/module.h"
#include "record/recording.h"

/* Updates the process's `evidence` for each collector, from a readable file that it has mapped. */
void evidence_add_module(const struct recording *recording, struct process *process,
                         struct module *module);
/* Sets `evidence` to what the environment of a running process shows. */
void evidence_read_environment(const struct recording *recording, int pid,
                               unsigned evidence[MAX_COLLECTORS]);
void evidence_inherit(struct process *child, const struct process *parent);

#endif
