/* Encodes blocks and appends them to a file, with zoom levels and checkpoints. For one thread. */
#ifndef KYMOPROF_REPORT_APPENDER_H
#define KYMOPROF_REPORT_APPENDER_H

#include "report/block.h"

struct appender;

/* Writes the file header and the schema. Here and below, errno tells why a call failed. */
struct appender *appender_create(int fd, uint64_t source);
bool appender_add(struct appender *appender, struct block *block, bool hurried);
/* Marks the source as complete. */
bool appender_seal(struct appender *appender);
/* Hands the kernel what is still in memory. */
bool appender_flush(struct appender *appender);
uint64_t appender_written_bytes(const struct appender *appender);
void appender_free(struct appender *appender);

#endif
