#include "collectors/nvtx/inside/schemas.h"

#define LIKE(type)                                                                                 \
    {                                                                                              \
        sizeof(type), _Alignof(type)                                                               \
    }

static struct table schemas;
static _Atomic uint32_t dynamic_id_count;

/* The layouts of C's types. They are copied, as the binary that supplied them may be unloaded. */
static _Atomic struct nvtx_type_layout c_types[NVTX_TYPE_BYTE];

static const struct nvtx_type_layout other_types[NVTX_PREDEFINED_TYPES] = {
    [NVTX_TYPE_BYTE] = LIKE(uint8_t),
    [NVTX_TYPE_INT128] = {16, 16},
    [NVTX_TYPE_UINT128] = {16, 16},
    [NVTX_TYPE_FLOAT16] = LIKE(uint16_t),
    [NVTX_TYPE_FLOAT32] = LIKE(float),
    [NVTX_TYPE_FLOAT64] = LIKE(double),
    [NVTX_TYPE_FLOAT128] = {16, 16},
    [NVTX_TYPE_BF16] = LIKE(uint16_t),
    [NVTX_TYPE_TF32] = LIKE(uint32_t),
    [NVTX_TYPE_CATEGORY] = LIKE(uint32_t),
    [NVTX_TYPE_COLOR] = LIKE(uint32_t),
    [NVTX_TYPE_SCOPE] = LIKE(uint64_t),
    [NVTX_TYPE_PID32] = LIKE(uint32_t),
    [NVTX_TYPE_PID64] = LIKE(uint64_t),
    [NVTX_TYPE_TID32] = LIKE(uint32_t),
    [NVTX_TYPE_TID64] = LIKE(uint64_t),
    [NVTX_TYPE_STRING] = LIKE(char),
    [NVTX_TYPE_UTF8] = LIKE(char),
    [NVTX_TYPE_UTF16] = LIKE(uint16_t),
    [NVTX_TYPE_UTF32] = LIKE(uint32_t),
    [NVTX_TYPE_REGISTERED_STRING] = LIKE(void *),
};

void schemas_learn_types(const struct nvtx_type_layout *types)
{
    for (unsigned type = 1; types && type < types[0].size && type < NVTX_TYPE_BYTE; type++) {
        if (types[type].size > 0)
            c_types[type] = types[type];
    }
}

struct nvtx_type_layout schemas_layout_of(uint64_t type)
{
    if (type < NVTX_TYPE_BYTE)
        return c_types[type];
    return other_types[type < NVTX_PREDEFINED_TYPES ? type : 0];
}

const struct schema *schemas_find(const struct nvtx_name *domain, uint64_t id)
{
    return table_find(&schemas, domain ? domain->hash : 0, id);
}

/* `id` is the one that the program chose, or 0. Returns the id that the schema gets. */
static uint64_t publish(struct schema *schema, const struct nvtx_name *domain, uint64_t id)
{
    schema->key.id = id ? id : NVTX_FIRST_DYNAMIC_ID + dynamic_id_count++;
    schema->key.scope = domain ? domain->hash : 0;
    table_add(&schemas, &schema->key);
    return schema->key.id;
}

static struct schema_entry resolve(const struct nvtx_name *domain, const struct nvtx_entry *given,
                                   size_t packing)
{
    struct schema_entry entry = {given->flags, given->type, given->detail, given->offset, 0, 1};
    const struct schema *nested = schemas_find(domain, given->type);

    if (given->type < NVTX_PREDEFINED_TYPES) {
        struct nvtx_type_layout layout = schemas_layout_of(given->type);

        entry.item_bytes = layout.size;
        entry.alignment = layout.alignment ? layout.alignment : 1;
    } else if (nested) {
        entry.item_bytes = nested->size;
        entry.alignment = nested->alignment;
        entry.is_enumeration = nested->is_enumeration;
    }
    if (given->name)
        entry.name = nvtx_name_register(given->name);
    if (given->flags & NVTX_ENTRY_OFFSETS)
        entry.item_bytes = 0;
    if (entry_is_pointer(&entry))
        entry.alignment = _Alignof(void *);
    if (packing > 0 && packing < entry.alignment)
        entry.alignment = packing;
    return entry;
}

/* Copies a struct's entries, and finds the size of a struct or a union. */
static void lay_out(struct schema *schema, const struct nvtx_name *domain,
                    const struct nvtx_schema_description *description)
{
    size_t packing = description->fields & NVTX_SCHEMA_HAS_PACKING ? description->packing : 0;
    bool is_fixed = description->type == NVTX_SCHEMA_STATIC;
    uint64_t end = 0;

    schema->alignment = 1;
    for (size_t i = 0; i < description->entry_count; i++) {
        struct schema_entry entry = resolve(domain, &description->entries[i], packing);

        if (i < schema->entry_count)
            schema->entries[i] = entry;
        if (entry.alignment > schema->alignment)
            schema->alignment = entry.alignment;
        is_fixed &= entry_fixed_bytes(&entry) > 0;
        end = entry_offset(&entry, end) + entry_fixed_bytes(&entry);
    }
    if ((description->fields & NVTX_SCHEMA_HAS_SIZE) && description->type != NVTX_SCHEMA_DYNAMIC)
        schema->size = description->size;
    else if (is_fixed)
        schema->size = (size_t)(end + schema->alignment - 1) & ~(schema->alignment - 1);
}

uint64_t schemas_add(const struct nvtx_name *domain,
                     const struct nvtx_schema_description *description)
{
    if (!description || !description->entries)
        return 0;

    uint64_t id = description->fields & NVTX_SCHEMA_HAS_ID ? description->id : 0;
    /* A union's entries are not recorded, as we don't track which member is in use. */
    bool is_struct =
        description->type == NVTX_SCHEMA_STATIC || description->type == NVTX_SCHEMA_DYNAMIC;

    if (id && schemas_find(domain, id))
        return id;

    size_t count = is_struct ? description->entry_count : 0;
    struct schema *schema = agent_allocate(sizeof *schema + count * sizeof *schema->entries);

    if (!schema)
        return 0;
    schema->entry_count = count;
    lay_out(schema, domain, description);
    return publish(schema, domain, id);
}

uint64_t schemas_add_enum(const struct nvtx_name *domain,
                          const struct nvtx_enum_description *description)
{
    if (!description)
        return 0;

    uint64_t id = description->fields & NVTX_ENUM_HAS_ID ? description->id : 0;

    if (id && schemas_find(domain, id))
        return id;

    struct schema *schema = agent_allocate(sizeof *schema);

    if (!schema)
        return 0;
    schema->is_enumeration = true;
    schema->size = description->size;
    schema->alignment = description->size >= sizeof(uint64_t) ? _Alignof(uint64_t)
                        : description->size                   ? description->size
                                                              : 1;
    return publish(schema, domain, id);
}
