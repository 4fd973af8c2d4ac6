/* Encodes blocks and appends them to a file, with index checkpoints. For one thread at a time. */
#ifndef KYMOPROF_REPORT_APPENDER_H
#define KYMOPROF_REPORT_APPENDER_H

#include "report/block.h"

struct appender;

/* Writes the file header and the schema. Here and below, errno tells why a call failed. */
struct appender *appender_create(int fd, uint64_t source);
bool appender_add(struct appender *appender, struct block *block, bool hurried);
/* Lists the chunks since the last checkpoint; a final one also marks the source as complete. */
bool appender_checkpoint(struct appender *appender, bool final);
/* Hands the kernel what is still in memory. */
bool appender_flush(struct appender *appender);
uint64_t appender_written_bytes(const struct appender *appender);
void appender_free(struct appender *appender);

#endif
