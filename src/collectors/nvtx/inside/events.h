/* Writes NVTX's events to the calling thread's ring. It is inline, as a push takes nanoseconds. */
#ifndef KYMOPROF_COLLECTORS_NVTX_INSIDE_EVENTS_H
#define KYMOPROF_COLLECTORS_NVTX_INSIDE_EVENTS_H

#include "agent/thread_ring.h"
#include "collectors/nvtx/inside/abi.h"
#include "collectors/nvtx/inside/names.h"
#include "collectors/nvtx/wire.h"

struct message {
    const char *narrow;
    const void *wide;
    uint32_t size;       /* the text's bytes in UTF-8 */
    uint32_t unit_bytes; /* bytes per code unit of `wide` */
};

static const struct message no_message;

static ALWAYS_INLINE struct message narrow(const char *text)
{
    size_t size = text ? strlen(text) : 0;

    return (struct message){
        .narrow = text,
        .size = size <= MAX_NAME_BYTES ? (uint32_t)size : nvtx_narrow_size(text, MAX_NAME_BYTES),
    };
}

static inline struct message wide(const wchar_t *text)
{
    return (struct message){.wide = text,
                            .size = nvtx_wide_size(text, sizeof *text, SIZE_MAX),
                            .unit_bytes = sizeof *text};
}

static ALWAYS_INLINE struct message registered(const struct nvtx_name *name)
{
    return name ? (struct message){.narrow = name->text, .size = name->size} : no_message;
}

/* Most names are short, and a call to memcpy would cost more than the copy. */
static ALWAYS_INLINE void copy_text(char *to, const char *from, uint32_t size)
{
    if (size >= 8 && size <= 16) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4 && size < 8) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else {
        memcpy(to, from, size);
    }
}

/* `args` is empty, or begins with the zero that ends the name. */
static ALWAYS_INLINE void emit_with_args(enum nvtx_record_kind kind, const struct nvtx_name *domain,
                                         uint64_t argument, struct message message,
                                         const char *args, uint32_t args_size)
{
    /* An end is timed first and a beginning last, so that our own work stays out of the range. */
    bool is_end = kind == RECORD_POP || kind == RECORD_END;
    uint64_t time = is_end ? agent_time() : 0;
    uint32_t domain_size = !domain || is_end ? 0
                           : domain->size <= MAX_DOMAIN_BYTES
                               ? domain->size
                               : nvtx_narrow_size(domain->text, MAX_DOMAIN_BYTES);
    uint32_t size = record_size(kind, domain_size + message.size + args_size);
    struct ring_header *ring = ring_of_this_thread();
    struct record *record = ring ? ring_begin(ring, size, FROM_NVTX) : NULL;

    if (!record)
        return;

    char *text = (char *)record + record_text_offset(kind);

    if (!is_end || message.size + args_size > 0)
        memset((char *)record + size - sizeof(uint64_t), 0, sizeof(uint64_t));
    if (kind >= RECORD_START)
        memcpy(record + 1, &argument, sizeof argument);
    if (domain_size > 0)
        copy_text(text, domain->text, domain_size);
    if (message.narrow)
        copy_text(text + domain_size, message.narrow, message.size);
    else if (message.wide)
        nvtx_wide_to_utf8(message.wide, message.unit_bytes, text + domain_size, message.size);
    if (args_size > 0)
        memcpy(text + domain_size + message.size, args, args_size);
    *record = (struct record){
        .kind = (uint8_t)kind,
        .domain_bytes = (uint8_t)domain_size,
        .name_bytes = (uint16_t)(message.size + args_size),
        .domain = domain ? domain->hash : 0,
        .time = is_end ? time : agent_time(),
    };
    ring_commit(ring, record, size);
}

static ALWAYS_INLINE void emit(enum nvtx_record_kind kind, const struct nvtx_name *domain,
                               uint64_t argument, struct message message)
{
    emit_with_args(kind, domain, argument, message, NULL, 0);
}

#endif
