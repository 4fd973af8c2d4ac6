/* Encodes an event's arguments in the format of collectors/nvtx/wire.h. */
#ifndef KYMOPROF_COLLECTORS_NVTX_INSIDE_ARGS_H
#define KYMOPROF_COLLECTORS_NVTX_INSIDE_ARGS_H

#include "collectors/nvtx/inside/events.h"
#include "collectors/nvtx/inside/payload_abi.h"

/* An event's encoded arguments. Start with `size` and `dropped_count` at 0. */
struct event_args {
    uint32_t size, dropped_count;
    char bytes[MAX_EVENT_ARG_BYTES];
};

void args_add_text(struct event_args *args, const char *key, struct message text);
/* `type` is an `enum nvtx_entry_type`. Only a number of up to 8 bytes is added. */
void args_add_number(struct event_args *args, const char *key, uint64_t type, const void *value,
                     size_t size);
/* Adds the category, the colour and a payload that is a single number. */
void args_add_attributes(struct event_args *args, const struct nvtx_name *domain,
                         const struct nvtx_attributes *attributes);
/* Adds the count of dropped arguments, if any. Returns the number of bytes to send. */
uint32_t args_finish(struct event_args *args);

/* Names a category, so that later events show the name and not the number. Thread-safe. */
void args_name_category(const struct nvtx_name *domain, uint32_t number,
                        const struct nvtx_name *name);

/* These two write an event with arguments. A message in a payload overrides `name`. */
void emit_with_attributes(enum nvtx_record_kind kind, const struct nvtx_name *domain, uint64_t id,
                          struct message name, const struct nvtx_attributes *attributes);
void emit_with_payloads(enum nvtx_record_kind kind, const struct nvtx_name *domain, uint64_t id,
                        const struct nvtx_payload *payloads, size_t count);

#endif
