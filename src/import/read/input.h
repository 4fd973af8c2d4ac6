/*
 * A sliding window on a file that is being imported. The window holds UTF-8 without a byte order
 * mark: gzip, zstd and UTF-16 are decoded first. A reader takes bytes from the front of `rest`, and
 * calls input_more when a piece runs past its end. That call moves the bytes, so no pointer into
 * the window stays valid across it. The file is not mapped, because it may be a pipe or compressed.
 */
#ifndef KYMOPROF_IMPORT_READ_INPUT_H
#define KYMOPROF_IMPORT_READ_INPUT_H

#include "base/buffer.h"
#include "import/read/decoder.h"

enum {
    /* The size of the first window, from which the format is recognised. */
    INPUT_HEAD_BYTES = 1 << 20,
    /* This many NULs follow the window, so that a parser needs no other test for its end. */
    INPUT_PADDING_BYTES = 64,
    /* The largest line, event or other piece that a reader may need in the window at once. */
    INPUT_MAX_PIECE_BYTES = 512 << 20,
};

struct input {
    const char *path;
    struct slice rest; /* the window's unread bytes; a reader advances it */
    bool at_end;       /* nothing follows `rest` */
    bool is_plain;     /* a regular file that needs no decoding */
    bool failed;
    bool line_is_ended; /* the last line that was taken had a line break */
    struct error *err;

    struct decoder *decoder;
    size_t read_bytes;
    struct buffer window;
    uint64_t window_offset, window_line, line_offset;
};

/* Call input_close even after a failure. Later failures are also written to `err`. */
bool input_open(struct input *input, const char *path, struct progress *progress,
                struct error *err);
/* For tests: with a small window, even a small file has pieces that cross the window's end. */
bool input_open_sized(struct input *input, const char *path, size_t head_bytes,
                      struct progress *progress, struct error *err);
void input_close(struct input *input);

/* Reads more into `rest`, unless `at_end`. Returns false on a failure. */
bool input_more(struct input *input);
bool input_read_all(struct input *input);
/* Takes the next line, which is valid until the next call. False at the end and on a failure. */
bool input_line(struct input *input, struct slice *line);
/* Takes the next line and returns it. Also extends `*line`, the previous line, to include it. */
struct slice input_extend_line(struct input *input, struct slice *line);
/* Copies the rest of the input to a new temporary file, and returns its descriptor or -1. */
int input_to_temporary(struct input *input, struct buffer *path);

/* The size of a plain file, or else the number of bytes decoded so far. */
uint64_t input_known_bytes(const struct input *input);
/* Fails the input, giving the line and column of `place` in the window. Returns false. */
bool input_fail(struct input *input, const char *place, const char *format, ...) PRINTF_LIKE(3);
/* Like input_fail, for a binary format. The message gives a byte offset. */
bool input_fail_binary(struct input *input, const char *place, const char *problem);

static inline bool input_was_cut(const struct input *input)
{
    return decoder_was_cut(input->decoder);
}

static inline void input_move_to(struct input *input, const char *place)
{
    input->rest = slice_between(place, input->rest.bytes + input->rest.size);
}

#endif
