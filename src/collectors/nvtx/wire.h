/*
 * NVTX's records. After the header and any argument come the domain's name and the record's own.
 * The header's `domain` is a hash of the domain's name, or 0 for the default domain.
 *
 * Names travel in every record, rather than as handles, so that neither a fork nor a dropped record
 * can orphan a name. A pop or an end has a name only if it renames its range.
 *
 * If the event has arguments, `name_bytes` also covers a zero after the name, and then for each:
 *
 *     one byte of enum nvtx_arg_type | the key and a zero | a text and a zero, or else 8 bytes
 *
 * A record of their own was rejected: this way, the reader's cache of names serves arguments too.
 */
#ifndef KYMOPROF_COLLECTORS_NVTX_WIRE_H
#define KYMOPROF_COLLECTORS_NVTX_WIRE_H

#include "wire/record.h"

enum { FROM_NVTX = 0 };

enum {
    MAX_NAME_BYTES = 4096,
    MAX_DOMAIN_BYTES = 255,
    MAX_EVENT_ARG_BYTES = 1024, /* small, as arguments are built on the caller's stack */
};

enum nvtx_arg_type {
    NVTX_ARG_TEXT = 1,
    NVTX_ARG_SIGNED,
    NVTX_ARG_UNSIGNED,
    NVTX_ARG_REAL,
    NVTX_ARG_DROPPED, /* the number of arguments that did not fit */
};

enum nvtx_record_kind {
    RECORD_PUSH = 3,
    RECORD_POP,
    RECORD_MARK,
    /* From here on, a 64-bit argument follows the header. */
    RECORD_START,       /* the range's id */
    RECORD_END,         /* the range's id */
    RECORD_THREAD_NAME, /* the tid */
    RECORD_DEFERRED,    /* the number of deferred events, which are not recorded */
};

static inline uint32_t record_text_offset(unsigned kind)
{
    return (uint32_t)(sizeof(struct record) + (kind >= RECORD_START ? sizeof(uint64_t) : 0));
}

static inline uint32_t record_size(unsigned kind, uint32_t text_bytes)
{
    return record_text_offset(kind) + ((text_bytes + 7) & ~UINT32_C(7));
}

static inline size_t record_text_words(const struct record *record)
{
    return ((size_t)record->domain_bytes + record->name_bytes + 7) / 8;
}

/* Returns the header without its time, as one word. */
static inline uint64_t record_shape(const struct record *record)
{
    uint64_t shape;

    memcpy(&shape, record, sizeof shape);
    return shape;
}

#endif
