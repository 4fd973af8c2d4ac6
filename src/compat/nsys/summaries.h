/* The tables of `nsys stats --report`. */
#ifndef KYMOPROF_COMPAT_NSYS_SUMMARIES_H
#define KYMOPROF_COMPAT_NSYS_SUMMARIES_H

#include "base/slice.h"
#include "compat/common/vendor_table.h"

#define NSYS_DEFAULT_SUMMARIES                                                                     \
    "nvtx_sum,osrt_sum,cuda_api_sum,cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum"

struct nsys_summary {
    const char *name, *old_name, *title;
    const struct field *fields;
    const char *query;
    bool is_trace; /* print the query's rows, and not their distribution */
};

/* Returns NULL, with a message, if we have no table of this name. */
const struct nsys_summary *nsys_summary_find(struct slice name, struct error *err);
bool nsys_style(struct vendor_style *style, struct slice format, const char *time_unit,
                struct error *err);
/* Prints one table. Warns of an empty table only if the user asked for it (`is_asked`). */
bool nsys_summary_print(const struct nsys_summary *summary, struct report *report,
                        const struct vendor_style *style, bool is_asked, FILE *out,
                        struct error *err);
void nsys_summaries_add_help(struct buffer *out);

#endif
