/* Finds an event's arguments and its name among its payloads. */
#include "collectors/nvtx/inside/args.h"
#include "collectors/nvtx/inside/schemas.h"

/* Only the first 32 entries of a payload can supply the length of a later entry. */
enum { REMEMBERED_ENTRIES = 32 };

#define UNKNOWN UINT64_MAX

/* Steps through one payload's entries. Nothing is read beyond the size that the program gave. */
struct walk {
    const struct schema *schema;
    const char *bytes;
    size_t size;
    size_t offsets[REMEMBERED_ENTRIES];
};

/* The text ends at a zero, or after `unit_count` units. */
static struct message string_at(const void *text, uint32_t unit_bytes, uint64_t unit_count)
{
    size_t limit = unit_count < SIZE_MAX ? (size_t)unit_count : SIZE_MAX;

    if (!text)
        return no_message;
    if (unit_bytes > 1)
        return (struct message){.wide = text,
                                .size = nvtx_wide_size(text, unit_bytes, limit),
                                .unit_bytes = unit_bytes};
    return (struct message){.narrow = text,
                            .size = limit <= MAX_NAME_BYTES
                                        ? (uint32_t)strnlen(text, limit)
                                        : nvtx_narrow_size(text, MAX_NAME_BYTES)};
}

/* Reads an unsigned integer or a pointer. Returns 0 if the payload is too short. */
static uint64_t number_at(const struct walk *walk, size_t offset, size_t size)
{
    uint64_t number = 0;

    if (offset <= walk->size && size <= walk->size - offset && size <= sizeof number)
        memcpy(&number, walk->bytes + offset, size);
    return number;
}

/* Returns the entry's number of items, if the schema or an earlier entry gives it; or UNKNOWN. */
static uint64_t stated_count(const struct walk *walk, size_t index)
{
    const struct schema_entry *entry = &walk->schema->entries[index];

    if ((entry->flags & NVTX_ARRAY_MASK) != NVTX_ARRAY_COUNTED)
        return entry_fixed_count(entry) ? entry_fixed_count(entry) : UNKNOWN;
    if (entry->detail >= index || entry->detail >= REMEMBERED_ENTRIES)
        return UNKNOWN;

    const struct schema_entry *length = &walk->schema->entries[entry->detail];

    if (entry_is_pointer(length) || entry_fixed_count(length) != 1 || length->item_bytes == 0 ||
        walk->offsets[entry->detail] == SIZE_MAX)
        return UNKNOWN;
    return number_at(walk, walk->offsets[entry->detail], length->item_bytes);
}

static bool is_terminated(const struct schema_entry *entry)
{
    return (entry->flags & NVTX_ARRAY_MASK) == NVTX_ARRAY_TERMINATED && !entry->detail;
}

static uint64_t end_of(const struct walk *walk, size_t index, size_t offset)
{
    const struct schema_entry *entry = &walk->schema->entries[index];
    uint64_t count = stated_count(walk, index);

    if (entry_fixed_bytes(entry) > 0)
        return offset + entry_fixed_bytes(entry);
    if (entry->item_bytes == 0)
        return UNKNOWN;
    if (is_terminated(entry) && entry->item_bytes <= sizeof(uint64_t)) {
        while (number_at(walk, offset, entry->item_bytes) != 0)
            offset += entry->item_bytes;
        return offset + entry->item_bytes;
    }
    return count <= UINT32_MAX ? offset + count * entry->item_bytes : UNKNOWN;
}

static struct message message_at(const struct walk *walk, size_t index, size_t offset)
{
    const struct schema_entry *entry = &walk->schema->entries[index];
    uint32_t unit_bytes = string_unit_bytes(entry->type);
    uint64_t count = stated_count(walk, index);

    if ((entry->flags & NVTX_ENTRY_OFFSETS) ||
        (count == UNKNOWN && (entry->flags & NVTX_ARRAY_MASK) && !is_terminated(entry)))
        return no_message;
    if (unit_bytes && !entry_is_pointer(entry)) {
        size_t room = (walk->size - offset) / unit_bytes;

        return string_at(walk->bytes + offset, unit_bytes, count < room ? count : room);
    }

    /* Dereference a string only if flagged as a pointer. Some programs put the text itself here. */
    if (unit_bytes ? !(entry->flags & (NVTX_ENTRY_POINTER | NVTX_ENTRY_DEEP_COPY))
                   : entry_is_pointer(entry))
        return no_message;

    const void *pointer = (const void *)(uintptr_t)number_at(walk, offset, sizeof pointer);

    return unit_bytes ? string_at(pointer, unit_bytes, count) : registered(pointer);
}

/* Arrays, nested structs, and pointers that the program has not told us to follow are left out. */
static void add_entry(struct event_args *args, const struct walk *walk, size_t index, size_t offset)
{
    const struct schema_entry *entry = &walk->schema->entries[index];
    const char *key = entry->name ? entry->name->text : "payload";

    if ((entry->flags & NVTX_ENTRY_HIDDEN) ||
        (entry_is_pointer(entry) && !(entry->flags & NVTX_ENTRY_DEEP_COPY)))
        return;
    if (string_unit_bytes(entry->type) ||
        (entry->type == NVTX_TYPE_REGISTERED_STRING && !(entry->flags & NVTX_ARRAY_MASK)))
        args_add_text(args, key, message_at(walk, index, offset));
    else if (!entry_is_pointer(entry) && !(entry->flags & NVTX_ARRAY_MASK) &&
             entry->item_bytes <= walk->size - offset)
        args_add_number(args, key, entry->is_enumeration ? NVTX_TYPE_UINT64 : entry->type,
                        walk->bytes + offset, entry->item_bytes);
}

/* Adds a payload's entries. Returns the last one marked as the event's message, or else `found`. */
static struct message add_entries(struct event_args *args, const struct schema *schema,
                                  const struct nvtx_payload *payload, struct message found)
{
    struct walk walk = {schema, payload->bytes, payload->size, {0}};
    uint64_t end = 0;

    for (size_t i = 0; i < schema->entry_count; i++) {
        const struct schema_entry *entry = &schema->entries[i];
        uint64_t offset = end != UNKNOWN || entry->offset ? entry_offset(entry, end) : UNKNOWN;
        bool is_present = offset < walk.size && offset <= UINT32_MAX;

        if (i < REMEMBERED_ENTRIES)
            walk.offsets[i] = is_present ? (size_t)offset : SIZE_MAX;
        if (!is_present) {
            end = UNKNOWN;
            continue;
        }
        if (entry_is_message(entry)) {
            struct message message = message_at(&walk, i, (size_t)offset);

            found = message.size > 0 ? message : found;
        } else {
            add_entry(args, &walk, i, (size_t)offset);
        }
        end = end_of(&walk, i, (size_t)offset);
    }
    return found;
}

/* Adds all payloads, and returns the event's name. A string payload can name an unnamed range. */
static struct message add_payloads(struct event_args *args, enum nvtx_record_kind kind,
                                   const struct nvtx_name *domain,
                                   const struct nvtx_payload *payloads, size_t count,
                                   struct message name)
{
    for (size_t i = 0; payloads && i < count; i++) {
        const struct schema *schema = schemas_find(domain, payloads[i].type);

        if (schema && payloads[i].bytes)
            name = add_entries(args, schema, &payloads[i], name);
    }
    for (size_t i = 0; payloads && i < count; i++) {
        const struct nvtx_payload *payload = &payloads[i];
        uint32_t unit_bytes = string_unit_bytes(payload->type);

        if (unit_bytes && name.size == 0 && kind != RECORD_POP && kind != RECORD_END)
            name = string_at(payload->bytes, unit_bytes, payload->size / unit_bytes);
        else if (unit_bytes)
            args_add_text(args, "payload",
                          string_at(payload->bytes, unit_bytes, payload->size / unit_bytes));
        else if (payload->bytes && payload->size == schemas_layout_of(payload->type).size)
            args_add_number(args, "payload", payload->type, payload->bytes, payload->size);
    }
    return name;
}

static void emit_event(enum nvtx_record_kind kind, const struct nvtx_name *domain, uint64_t id,
                       struct message name, const struct nvtx_attributes *attributes,
                       const struct nvtx_payload *payloads, size_t count)
{
    struct event_args args; /* not zeroed, as it is large */

    args.size = args.dropped_count = 0;
    if (attributes)
        args_add_attributes(&args, domain, attributes);
    name = add_payloads(&args, kind, domain, payloads, count, name);
    emit_with_args(kind, domain, id, name, args.bytes, args_finish(&args));
}

void emit_with_attributes(enum nvtx_record_kind kind, const struct nvtx_name *domain, uint64_t id,
                          struct message name, const struct nvtx_attributes *attributes)
{
    emit_event(kind, domain, id, name, attributes, (const void *)(uintptr_t)attributes->payload,
               attributes->payload_type == NVTX_PAYLOAD_TYPE_EXTENDED ? attributes->payload_count
                                                                      : 0);
}

void emit_with_payloads(enum nvtx_record_kind kind, const struct nvtx_name *domain, uint64_t id,
                        const struct nvtx_payload *payloads, size_t count)
{
    emit_event(kind, domain, id, no_message, NULL, payloads, count);
}
