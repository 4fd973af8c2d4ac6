/* The part of the binary interface of NVTX's payload extension that we implement. */
#ifndef KYMOPROF_COLLECTORS_NVTX_INSIDE_PAYLOAD_ABI_H
#define KYMOPROF_COLLECTORS_NVTX_INSIDE_PAYLOAD_ABI_H

#include "collectors/nvtx/inside/abi.h"

enum {
    NVTX_EXTENSION_PAYLOAD = 2,
    /* The upper byte of the compatibility id. Releases so far differ only in the lower. */
    NVTX_PAYLOAD_MAJOR_VERSION = 1,
};

enum nvtx_payload_slot {
    NVTX_REGISTER_SCHEMA,
    NVTX_REGISTER_ENUM,
    NVTX_PAYLOAD_MARK,
    NVTX_PAYLOAD_PUSH,
    NVTX_PAYLOAD_POP,
    NVTX_PAYLOAD_START,
    NVTX_PAYLOAD_END,
    NVTX_DOMAIN_IS_ENABLED,
    NVTX_SUBMIT_EVENT = 16,
    NVTX_SUBMIT_BATCH,
    NVTX_PAYLOAD_SLOTS,
};

/* The types below 32 are C's own, and the program's binary supplies their layouts. */
enum nvtx_entry_type {
    NVTX_TYPE_CHAR = 1, /* up to NVTX_TYPE_UINT64, signed and unsigned types alternate */
    NVTX_TYPE_INT64 = 17,
    NVTX_TYPE_UINT64,
    NVTX_TYPE_FLOAT,
    NVTX_TYPE_DOUBLE,
    NVTX_TYPE_SIZE = 22,
    NVTX_TYPE_ADDRESS,
    NVTX_TYPE_BYTE = 32,
    NVTX_TYPE_INT128,
    NVTX_TYPE_UINT128,
    NVTX_TYPE_FLOAT16 = 42,
    NVTX_TYPE_FLOAT32,
    NVTX_TYPE_FLOAT64,
    NVTX_TYPE_FLOAT128,
    NVTX_TYPE_BF16 = 50,
    NVTX_TYPE_TF32 = 52,
    NVTX_TYPE_CATEGORY = 68,
    NVTX_TYPE_COLOR,
    NVTX_TYPE_SCOPE,
    NVTX_TYPE_PID32,
    NVTX_TYPE_PID64,
    NVTX_TYPE_TID32,
    NVTX_TYPE_TID64,
    NVTX_TYPE_STRING,
    NVTX_TYPE_UTF8,
    NVTX_TYPE_UTF16,
    NVTX_TYPE_UTF32,
    NVTX_TYPE_REGISTERED_STRING = 80,
    NVTX_PREDEFINED_TYPES,
};

enum nvtx_entry_flag {
    NVTX_ENTRY_POINTER = 1 << 1,
    NVTX_ENTRY_OFFSETS = 3 << 2, /* the entry tells where in the payload its value is */
    NVTX_ENTRY_DEEP_COPY = 1 << 8,
    NVTX_ENTRY_HIDDEN = 1 << 9,

    NVTX_ARRAY_MASK = 7 << 4,
    NVTX_ARRAY_FIXED = 1 << 4,
    NVTX_ARRAY_TERMINATED = 2 << 4,
    NVTX_ARRAY_COUNTED = 3 << 4, /* the entry at index `detail` holds the length */

    NVTX_ENTRY_MEANING_MASK = 3 << 10,
    NVTX_ENTRY_MESSAGE = 1 << 10,
};

enum nvtx_schema_type { NVTX_SCHEMA_STATIC = 1, NVTX_SCHEMA_DYNAMIC };

/* Which of a description's optional fields are set. */
enum nvtx_field {
    NVTX_SCHEMA_HAS_SIZE = 1 << 6,
    NVTX_SCHEMA_HAS_PACKING = 1 << 7,
    NVTX_SCHEMA_HAS_ID = 1 << 8,
    NVTX_ENUM_HAS_ID = 1 << 5,
};

#define NVTX_FIRST_DYNAMIC_ID (UINT64_C(1) << 32)

struct nvtx_payload {
    uint64_t type; /* a predefined one, or a schema's id */
    size_t size;   /* SIZE_MAX if the program gives no size */
    const void *bytes;
};

struct nvtx_entry {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t detail; /* the length of an array or string */
    uint64_t offset; /* 0 if the entry directly follows the previous one */
    const void *semantics, *reserved;
};

struct nvtx_schema_description {
    uint64_t fields;
    const char *name;
    uint64_t type, flags;
    const struct nvtx_entry *entries;
    size_t entry_count, size, packing;
    uint64_t id;
};

struct nvtx_enum_description {
    uint64_t fields;
    const char *name;
    const void *entries;
    size_t entry_count, size;
    uint64_t id;
};

struct nvtx_batch {
    uint64_t type;
    size_t size;
};

/* These come in an array that is indexed by type. The `size` of element 0 is the array's length. */
struct nvtx_type_layout {
    uint16_t size, alignment;
};

struct nvtx_extension {
    uint16_t nvtx_version, size, module, compatibility;
    size_t segment_count;
    const struct nvtx_segment {
        size_t id, slot_count;
        nvtx_function *slots;
    } * segments;
    nvtx_function get_export;
    const struct nvtx_type_layout *types;
};

/* Each binary calls this once for each extension that it uses. Returns 0 to decline. */
AGENT_EXPORT int InitializeInjectionNvtxExtension(const struct nvtx_extension *extension);

#endif
