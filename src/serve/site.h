/*
 * The report that a server shows. The timeline's reader stays open, behind a lock. Every other
 * request opens its own reader, so that a slow request blocks nothing and can be abandoned.
 */
#ifndef KYMOPROF_SERVE_SITE_H
#define KYMOPROF_SERVE_SITE_H

#include <pthread.h>

#include "analysis/timeline/lanes.h"
#include "serve/exchange.h"

/* A report that was opened for a server, and the path that the user gave. */
struct served_report {
    struct report *report;
    const char *path;
    const char *ranks; /* the only ranks to show; NULL for all */
};

struct site {
    struct served_report baseline; /* the run to compare with; its report may be NULL */
    const struct report *original; /* unless `lock` is held, use only its list of files */
    const char *path;
    struct filter filter; /* selects the ranks to show */
    uint64_t checked_bytes;

    pthread_mutex_t lock;
    struct lanes lanes;
    uint64_t version;

    pthread_mutex_t refresh_lock;
    uint64_t size_bytes;
    int64_t next_refresh_ns;
};

/* Call site_close even after a failure. */
bool site_open(struct site *site, struct served_report shown, struct served_report baseline,
               struct error *err);
void site_close(struct site *site);
struct report *site_new_reader(const struct site *site, struct error *err);
/* Takes the lock, and reopens a failed or cancelled reader. On a failure, releases the lock. */
bool site_lock(struct site *site, struct error *err);
void site_unlock(struct site *site);

/* Reloads the timeline and raises `version` if the report has grown. Call it without `lock`. */
bool site_refresh(struct site *site, struct error *err);

/* Answers a request. `name` is the part of the path after the token and its slash. */
void routes_answer(struct site *site, struct exchange *exchange, const char *name);

#endif
