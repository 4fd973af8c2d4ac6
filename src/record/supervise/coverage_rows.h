/* Writes the coverage rows that the collectors describe. Used only by the main thread. */
#ifndef KYMOPROF_RECORD_SUPERVISE_COVERAGE_ROWS_H
#define KYMOPROF_RECORD_SUPERVISE_COVERAGE_ROWS_H

#include "record/recording.h"

/* Counts the processes that lack data, so that the source's row can mention them. */
struct troubles {
    int64_t count;
    int first_pid; /* the first process for which the collector was unavailable */
    char first_cause[400];
};

/* Set `recording`, and zero the rest. */
struct coverage_rows {
    struct recording *recording;

    struct coverage_history history; /* of the source's rows */
    struct troubles of_forgotten[MAX_COLLECTORS], of_all[MAX_COLLECTORS];
    unsigned unmet;           /* as in `struct recorder_status` */
    struct loss_notes losses; /* of the row that is being made */
    struct process_list list;
    int64_t now_ns;
    bool is_last;
};

/*
 * Rewrites the rows that are due, and fills `of_source`. Unless `is_last`, each row says that the
 * recording was cut short. Processes that ended a while ago get their last rows, and are freed.
 */
void coverage_rows_write(struct coverage_rows *rows, int64_t now_ns, bool is_last,
                         struct coverage of_source[MAX_COLLECTORS]);
void coverage_rows_free(struct coverage_rows *rows);

#endif
