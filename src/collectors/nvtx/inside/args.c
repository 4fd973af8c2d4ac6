#include "collectors/nvtx/inside/args.h"

#include "agent/table.h"

enum { DROPPED_ARG_BYTES = 3 + sizeof(uint64_t) }; /* reserved for NVTX_ARG_DROPPED */

struct category {
    struct table_key key; /* its domain and number */
    _Atomic(const struct nvtx_name *) name;
};

static struct table categories;

void args_name_category(const struct nvtx_name *domain, uint32_t number,
                        const struct nvtx_name *name)
{
    struct category *category = table_find(&categories, (uintptr_t)domain, number);

    if (category) {
        category->name = name;
    } else if ((category = agent_allocate(sizeof *category))) {
        *category = (struct category){{NULL, (uintptr_t)domain, number}, name};
        table_add(&categories, &category->key);
    }
}

/* Adds a key, and returns where its value goes. Without room, counts a drop and returns NULL. */
static char *add_key(struct event_args *args, enum nvtx_arg_type type, const char *key,
                     size_t value_size)
{
    size_t key_size = strlen(key) + 1, start = args->size > 0 ? args->size : 1;
    size_t limit = sizeof args->bytes - (type == NVTX_ARG_DROPPED ? 0 : DROPPED_ARG_BYTES);

    if (start + 1 + key_size + value_size > limit) {
        args->dropped_count++;
        return NULL;
    }
    args->bytes[0] = '\0';
    args->bytes[start] = (char)type;
    memcpy(&args->bytes[start + 1], key, key_size);
    args->size = (uint32_t)(start + 1 + key_size + value_size);
    return &args->bytes[start + 1 + key_size];
}

void args_add_text(struct event_args *args, const char *key, struct message text)
{
    char *value =
        text.narrow || text.wide ? add_key(args, NVTX_ARG_TEXT, key, text.size + 1) : NULL;

    if (!value)
        return;
    if (text.narrow)
        memcpy(value, text.narrow, text.size);
    else
        nvtx_wide_to_utf8(text.wide, text.unit_bytes, value, text.size);
    value[text.size] = '\0';
}

static void add_word(struct event_args *args, enum nvtx_arg_type type, const char *key,
                     uint64_t word)
{
    char *value = add_key(args, type, key, sizeof word);

    if (value)
        memcpy(value, &word, sizeof word);
}

static bool is_integer(uint64_t type)
{
    return (type >= NVTX_TYPE_CHAR && type <= NVTX_TYPE_UINT64) || type == NVTX_TYPE_SIZE ||
           type == NVTX_TYPE_ADDRESS || type == NVTX_TYPE_BYTE ||
           (type >= NVTX_TYPE_CATEGORY && type <= NVTX_TYPE_TID64);
}

void args_add_number(struct event_args *args, const char *key, uint64_t type, const void *value,
                     size_t size)
{
    union {
        uint64_t word;
        float narrow;
        double real;
    } number = {0};

    if (size == 0 || size > sizeof number)
        return;
    memcpy(&number, value, size);

    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    bool is_float = type == NVTX_TYPE_FLOAT || type == NVTX_TYPE_FLOAT32;

    if (is_float)
        number.real = number.narrow;
    if (is_float || type == NVTX_TYPE_DOUBLE || type == NVTX_TYPE_FLOAT64)
        add_word(args, NVTX_ARG_REAL, key, number.word);
    else if (type < NVTX_TYPE_UINT64 && type % 2 == NVTX_TYPE_CHAR)
        add_word(args, NVTX_ARG_SIGNED, key, (number.word ^ sign) - sign);
    else if (is_integer(type))
        add_word(args, NVTX_ARG_UNSIGNED, key, number.word);
}

void args_add_attributes(struct event_args *args, const struct nvtx_name *domain,
                         const struct nvtx_attributes *attributes)
{
    static const struct {
        uint8_t type, size;
    } payloads[] = {
        [NVTX_PAYLOAD_UINT64] = {NVTX_TYPE_UINT64, 8},
        [NVTX_PAYLOAD_INT64] = {NVTX_TYPE_INT64, 8},
        [NVTX_PAYLOAD_DOUBLE] = {NVTX_TYPE_DOUBLE, 8},
        [NVTX_PAYLOAD_UINT32] = {NVTX_TYPE_UINT64, 4},
        [NVTX_PAYLOAD_INT32] = {NVTX_TYPE_INT64, 4},
        [NVTX_PAYLOAD_FLOAT] = {NVTX_TYPE_FLOAT, 4},
    };
    const struct category *category =
        attributes->category ? table_find(&categories, (uintptr_t)domain, attributes->category)
                             : NULL;
    const struct nvtx_name *name = category ? category->name : NULL;

    if (name)
        args_add_text(args, "category", registered(name));
    else if (attributes->category)
        add_word(args, NVTX_ARG_UNSIGNED, "category", attributes->category);
    if (attributes->color_type == NVTX_COLOR_ARGB)
        add_word(args, NVTX_ARG_UNSIGNED, "color", attributes->color);
    if (attributes->payload_type <= NVTX_PAYLOAD_FLOAT)
        args_add_number(args, "payload", payloads[attributes->payload_type].type,
                        &attributes->payload, payloads[attributes->payload_type].size);
}

uint32_t args_finish(struct event_args *args)
{
    if (args->dropped_count > 0)
        add_word(args, NVTX_ARG_DROPPED, "", args->dropped_count);
    return args->size;
}
