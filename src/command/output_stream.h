/* A command's output: a standard stream, or a file that is kept only if it is complete. */
#ifndef KYMOPROF_COMMAND_OUTPUT_STREAM_H
#define KYMOPROF_COMMAND_OUTPUT_STREAM_H

#include <stdio.h>

#include "os/output.h"

struct output_stream {
    FILE *stream;
    struct output file; /* has no path for a standard stream */
};

/* Creates `path`, or uses `standard` if `path` is NULL. Close `out` even after a failure. */
bool output_stream_open(struct output_stream *out, const char *path, FILE *standard, bool overwrite,
                        struct error *err);
/* Flushes and closes a file without committing it. Returns `ok`, or false if closing fails. */
bool output_stream_end_writing(struct output_stream *out, bool ok, struct error *err);
/* Commits the file if `ok`, and otherwise removes it. Returns `ok` unless the commit fails. */
bool output_stream_close(struct output_stream *out, bool ok, struct error *err);

#endif
