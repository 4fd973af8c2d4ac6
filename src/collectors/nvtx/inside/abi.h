/* The part of NVTX's binary interface that a tool needs, so that building needs no NVTX headers. */
#ifndef KYMOPROF_COLLECTORS_NVTX_INSIDE_ABI_H
#define KYMOPROF_COLLECTORS_NVTX_INSIDE_ABI_H

#include "agent/agent.h"

enum {
    NVTX_EXPORT_CALLBACKS = 1,
    NVTX_MODULE_CORE = 1,
    NVTX_MODULE_CORE2 = 5,
    /* Push and pop return this when no tool is attached, and so do our hooks. */
    NVTX_NO_TRACKING = -2,
};

enum nvtx_core_slot {
    NVTX_MARK_EX = 1,
    NVTX_MARK_A,
    NVTX_MARK_W,
    NVTX_START_EX,
    NVTX_START_A,
    NVTX_START_W,
    NVTX_END,
    NVTX_PUSH_EX,
    NVTX_PUSH_A,
    NVTX_PUSH_W,
    NVTX_POP,
    NVTX_NAME_CATEGORY_A,
    NVTX_NAME_CATEGORY_W,
    NVTX_NAME_THREAD_A,
    NVTX_NAME_THREAD_W,
    NVTX_CORE_SLOTS,
};

enum nvtx_core2_slot {
    NVTX_DOMAIN_MARK = 1,
    NVTX_DOMAIN_START,
    NVTX_DOMAIN_END,
    NVTX_DOMAIN_PUSH,
    NVTX_DOMAIN_POP,
    NVTX_DOMAIN_NAME_CATEGORY_A = 8,
    NVTX_DOMAIN_NAME_CATEGORY_W,
    NVTX_REGISTER_STRING_A,
    NVTX_REGISTER_STRING_W,
    NVTX_CREATE_DOMAIN_A,
    NVTX_CREATE_DOMAIN_W,
    NVTX_CORE2_SLOTS,
};

enum nvtx_message_type {
    NVTX_MESSAGE_NARROW = 1,
    NVTX_MESSAGE_WIDE,
    NVTX_MESSAGE_REGISTERED,
};

enum { NVTX_COLOR_ARGB = 1 };

enum nvtx_payload_type {
    NVTX_PAYLOAD_UINT64 = 1,
    NVTX_PAYLOAD_INT64,
    NVTX_PAYLOAD_DOUBLE,
    NVTX_PAYLOAD_UINT32,
    NVTX_PAYLOAD_INT32,
    NVTX_PAYLOAD_FLOAT,
};

#define NVTX_PAYLOAD_TYPE_EXTENDED UINT32_C(0xdfbd0009)

struct nvtx_attributes {
    uint16_t version, size;
    uint32_t category, color_type, color, payload_type;
    /* With NVTX_PAYLOAD_TYPE_EXTENDED, `payload` points to this many of struct nvtx_payload. */
    uint32_t payload_count;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

typedef void (*nvtx_function)(void);

struct nvtx_callbacks {
    size_t size;
    int (*get_slots)(int module, nvtx_function ***slots, unsigned *count);
};

/* Each binary that embeds NVTX calls this once. Returns 0 to decline. */
AGENT_EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));

#endif
