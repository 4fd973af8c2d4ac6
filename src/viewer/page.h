/* The viewer as one HTML document, which needs no other file. */
#ifndef KYMOPROF_VIEWER_PAGE_H
#define KYMOPROF_VIEWER_PAGE_H

#include "base/buffer.h"

/* With `data`, which is JSON, the page shows that and asks no server. It may be NULL. */
bool page_write(struct buffer *out, const struct buffer *data, struct error *err);

#endif
