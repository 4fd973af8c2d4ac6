/* Messages from the remote recorder to the local kymoprof. Both come from the same build. */
#ifndef KYMOPROF_COMMAND_RECORD_NEWS_H
#define KYMOPROF_COMMAND_RECORD_NEWS_H

#include "record/supervise/recorder.h"
#include "remote/forwarder.h"

/*
 * A progress message holds the fields of recorder_status before `end_ns`. The first such message
 * also means that the program has started.
 */
enum { PROGRESS_NEWS_BYTES = offsetof(struct recorder_status, end_ns) };

struct outcome_news {
    struct recorder_status status;
    int32_t recorder_wait_status, is_abandoned;
};
_Static_assert(sizeof(struct outcome_news) <= MAX_NEWS_BYTES, "fits a datagram");

struct check_news {
    char check[32];
    struct coverage result;
};

#endif
