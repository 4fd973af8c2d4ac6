/*
 * A dialect is one tool's way to mark kernels, copies, calls or samples among a Chrome trace's
 * events. Every dialect is offered every event, in the order of the list below, as a file need not
 * say which tool wrote it. To add one, define NAME_dialect in a file of its own, and list it here.
 */
#ifndef KYMOPROF_IMPORT_CHROME_DIALECTS_H
#define KYMOPROF_IMPORT_CHROME_DIALECTS_H

#include "import/chrome/trace.h"

/* Any function may be NULL. Returning true claims the item, so no later dialect sees it. */
struct dialect {
    /* Called for each member of the file's top-level object, except "traceEvents". */
    bool (*take_member)(struct trace *trace, struct slice key, struct json_value value);
    void (*name_process)(struct trace *trace, struct track *track, struct slice name);
    void (*name_thread)(struct track *track, struct slice name);
    /* Called for each `trace->event`. An event that no dialect claims becomes a span of `form`. */
    bool (*take_event)(struct trace *trace, enum span_form form);
    void (*note_flow)(struct trace *trace, char phase);
    /* Called for SPAN_NESTED events, to save in `span` whatever take_span will need later. */
    void (*note_span)(struct trace *trace, struct span *span);
    /* Called for each span in order of time, after all processes and threads are named. */
    bool (*take_span)(struct trace *trace, struct span *span);
    void (*end)(struct trace *trace);
};

extern const struct dialect kineto_dialect, rocprof_dialect, ascend_dialect, tensorflow_dialect,
    samples_dialect, kymoprof_dialect;

static const struct dialect *const dialects[] = {&kineto_dialect,  &rocprof_dialect,
                                                 &ascend_dialect,  &tensorflow_dialect,
                                                 &samples_dialect, &kymoprof_dialect};

#endif
