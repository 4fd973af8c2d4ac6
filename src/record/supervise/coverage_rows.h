/* Asks the collectors how they are doing, and writes that as coverage. For the main thread. */
#ifndef KYMOPROF_RECORD_SUPERVISE_COVERAGE_ROWS_H
#define KYMOPROF_RECORD_SUPERVISE_COVERAGE_ROWS_H

#include "record/recording.h"

/* The processes whose missing data the source's row would otherwise not mention. */
struct troubles {
    int64_t count;
    int first_pid; /* the first process that was missed altogether */
    char first_cause[400];
};

/* Set `recording`, and zero the rest. */
struct coverage_rows {
    struct recording *recording;

    struct coverage_history history; /* of the source's rows */
    struct troubles of_forgotten[MAX_COLLECTORS], of_all[MAX_COLLECTORS];
    unsigned unmet;           /* collectors that missed a process altogether, or broke off */
    struct loss_notes losses; /* of the row that is being made */
    struct process_list list;
    int64_t now_ns;
    bool is_last;
};

/*
 * Renews the rows that are due, and fills `of_source`. Before the last call, each row says that the
 * recording was cut short. Processes that ended a while ago get their last rows, and are forgotten.
 */
void coverage_rows_write(struct coverage_rows *rows, int64_t now_ns, bool is_last,
                         struct coverage of_source[MAX_COLLECTORS]);
void coverage_rows_free(struct coverage_rows *rows);

#endif
