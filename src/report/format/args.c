#include "report/format/args.h"

#include <math.h>

#include "base/cursor.h"

enum {
    USABLE_BYTES = MAX_ARG_SET_BYTES - MAX_ARG_OVERHEAD_BYTES - sizeof DROPPED_ARGS_KEY,
};

static struct slice before_nul(struct slice text)
{
    return slice_before(text, text.size ? strnlen(text.bytes, text.size) : 0);
}

static size_t most_bytes(const struct arg *arg)
{
    return arg->key.size + (arg->type == ARG_TEXT ? arg->text.size : 0) + MAX_ARG_OVERHEAD_BYTES;
}

static void encode(struct arg_list *list, const struct arg *arg)
{
    struct arg plain = *arg;

    plain.key = before_nul(arg->key);
    if (arg->type == ARG_TEXT)
        plain.text = before_nul(arg->text);
    if (arg->type == ARG_REAL && isnan(arg->real))
        plain.type = ARG_NULL;
    if (buffer_reserve(&list->bytes, most_bytes(arg)))
        arg_list_put(list, plain, hash_bytes(plain.key.bytes, plain.key.size));
}

void arg_list_add(struct arg_list *list, const struct arg *arg)
{
    if (list->bytes.size + most_bytes(arg) > USABLE_BYTES)
        list->dropped_count++;
    else
        encode(list, arg);
}

struct slice arg_list_finish(struct arg_list *list)
{
    if (list->dropped_count > 0)
        encode(list, &(struct arg){.key = slice_of(DROPPED_ARGS_KEY),
                                   .type = ARG_INTEGER,
                                   .integer = list->dropped_count});
    list->dropped_count = 0;
    return (struct slice){list->bytes.bytes, list->bytes.size};
}

void arg_list_clear(struct arg_list *list)
{
    list->bytes.size = 0;
    *list = (struct arg_list){.bytes = list->bytes};
}

void arg_list_free(struct arg_list *list)
{
    buffer_free(&list->bytes);
    arg_list_clear(list);
}

static struct slice take_text(struct cursor *cursor)
{
    const char *start = (const char *)cursor_bytes(cursor, 0);
    size_t size = start ? strnlen(start, cursor->remaining) : 0;

    cursor_bytes(cursor, size + 1);
    return (struct slice){start, size};
}

bool arg_next(struct slice *set, struct arg *arg)
{
    if (set->size == 0)
        return false;

    struct cursor cursor = cursor_over(set->bytes, set->size);

    arg->key = take_text(&cursor);

    uint64_t type = cursor_unsigned(&cursor, 1);

    if (type == ARG_TEXT)
        arg->text = take_text(&cursor);
    else if (type == ARG_INTEGER)
        arg->integer = (int64_t)cursor_varint(&cursor);
    else if (type == ARG_REAL)
        arg->real = value_to_real((int64_t)cursor_unsigned(&cursor, sizeof(double)));
    if (cursor.failed || type > ARG_REAL)
        return false;
    arg->type = (enum arg_type)type;
    *set = slice_from(*set, set->size - cursor.remaining);
    return true;
}
