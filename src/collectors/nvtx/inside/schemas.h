/* The payload layouts that a program registers. Any thread may call these functions. */
#ifndef KYMOPROF_COLLECTORS_NVTX_INSIDE_SCHEMAS_H
#define KYMOPROF_COLLECTORS_NVTX_INSIDE_SCHEMAS_H

#include "agent/table.h"
#include "collectors/nvtx/inside/names.h"
#include "collectors/nvtx/inside/payload_abi.h"

struct schema_entry {
    uint64_t flags, type, detail, offset;
    size_t item_bytes; /* of one element or code unit; 0 where it is unknown */
    size_t alignment;
    const struct nvtx_name *name; /* or NULL */
    bool is_enumeration;
};

/* A schema is never freed. An enumeration is a schema with a size and no entries. */
struct schema {
    struct table_key key;   /* its domain's hash, and its id */
    size_t size, alignment; /* the size is 0 where it varies or is unknown */
    size_t entry_count;
    bool is_enumeration;
    struct schema_entry entries[];
};

void schemas_learn_types(const struct nvtx_type_layout *types);
/* Returns the layout of a predefined type. The size is 0 for any other or unknown type. */
struct nvtx_type_layout schemas_layout_of(uint64_t type);
/* These two register a schema, and return its id; or 0 on a failure. */
uint64_t schemas_add(const struct nvtx_name *domain,
                     const struct nvtx_schema_description *description);
uint64_t schemas_add_enum(const struct nvtx_name *domain,
                          const struct nvtx_enum_description *description);
const struct schema *schemas_find(const struct nvtx_name *domain, uint64_t id);

/* The bytes of a code unit; 0 unless the type is one of the C strings. */
static inline uint32_t string_unit_bytes(uint64_t type)
{
    if (type == NVTX_TYPE_STRING || type == NVTX_TYPE_UTF8)
        return 1;
    return type == NVTX_TYPE_UTF16 ? 2 : type == NVTX_TYPE_UTF32 ? 4 : 0;
}

/* A string that has no length and is no array counts as a pointer, even without the flag. */
static inline bool entry_is_pointer(const struct schema_entry *entry)
{
    return (entry->flags & NVTX_ENTRY_POINTER) ||
           (string_unit_bytes(entry->type) && !(entry->flags & NVTX_ARRAY_MASK) && !entry->detail);
}

/* Returns the entry's offset, given that the previous entry ends at `end`. */
static inline uint64_t entry_offset(const struct schema_entry *entry, uint64_t end)
{
    return entry->offset ? entry->offset
                         : (end + entry->alignment - 1) & ~(uint64_t)(entry->alignment - 1);
}

/* Returns the entry's number of items, or 0 if that varies between payloads. */
static inline uint64_t entry_fixed_count(const struct schema_entry *entry)
{
    uint64_t array = entry->flags & NVTX_ARRAY_MASK;

    if (array == NVTX_ARRAY_FIXED || (!array && string_unit_bytes(entry->type)))
        return entry->detail;
    return !array;
}

/* Returns the entry's size in bytes, or 0 if that is unknown or varies between payloads. */
static inline uint64_t entry_fixed_bytes(const struct schema_entry *entry)
{
    return entry_is_pointer(entry) ? sizeof(void *) : entry_fixed_count(entry) * entry->item_bytes;
}

static inline bool entry_is_message(const struct schema_entry *entry)
{
    return (entry->flags & NVTX_ENTRY_MEANING_MASK) == NVTX_ENTRY_MESSAGE &&
           (string_unit_bytes(entry->type) || entry->type == NVTX_TYPE_REGISTERED_STRING);
}

#endif
