/*
 * An event's arguments: keys, each with a text, a number or no value.
 *
 * A set of arguments is stored as one run of bytes, in one row of the table `args`. For each
 * argument in turn, those bytes hold:
 *
 *     the key and a NUL | one byte of enum arg_type | the value
 *
 * A text ends in a NUL, an integer is LEB128, and a real number is the 8 bytes of a double.
 *
 * A row for each argument, with ids of strings, was rejected. It costs a look-up for every key and
 * text, mixes millions of values into the strings that every command loads, and lets damage to one
 * chunk spoil the sets of all others.
 */
#ifndef KYMOPROF_REPORT_FORMAT_ARGS_H
#define KYMOPROF_REPORT_FORMAT_ARGS_H

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "base/slice.h"
#include "report/format/schema.h"

enum {
    MAX_ARG_SET_BYTES = 1 << 20,
    /* An argument's size without its key and text: a NUL, the type, and the longest LEB128. */
    MAX_ARG_OVERHEAD_BYTES = 12,
};

/* If some arguments don't fit in their set, a last argument with this key counts them. */
#define DROPPED_ARGS_KEY "[dropped]"

/* These numbers are part of the file format. */
enum arg_type { ARG_NULL, ARG_TEXT, ARG_INTEGER, ARG_REAL };

/* When arg_next has filled this in, `key` and `text` are NUL-terminated. */
struct arg {
    struct slice key;
    enum arg_type type;
    struct slice text;
    int64_t integer;
    double real;
};

/* The arguments of one event, as they are gathered. A zeroed list is empty. */
struct arg_list {
    struct buffer bytes; /* `bytes.failed` is set if memory ran out */
    int64_t dropped_count;
    /* Together these identify the set: one hashes its keys, types and texts, one its numbers. */
    uint64_t text_hash, number_hash;
};

/* Keys and texts are copied, up to their first NUL. A real number that is NaN becomes no value. */
void arg_list_add(struct arg_list *list, const struct arg *arg);
/* Appends the count of any dropped arguments, and returns the set, which the list still owns. */
struct slice arg_list_finish(struct arg_list *list);
void arg_list_clear(struct arg_list *list);
void arg_list_free(struct arg_list *list);

static inline void arg_list_add_text(struct arg_list *list, struct slice key, struct slice text)
{
    arg_list_add(list, &(struct arg){.key = key, .type = ARG_TEXT, .text = text});
}

static inline void arg_list_add_integer(struct arg_list *list, struct slice key, int64_t integer)
{
    arg_list_add(list, &(struct arg){.key = key, .type = ARG_INTEGER, .integer = integer});
}

static inline void arg_list_add_real(struct arg_list *list, struct slice key, double real)
{
    arg_list_add(list, &(struct arg){.key = key, .type = ARG_REAL, .real = real});
}

static inline char *arg_put_text(char *out, struct slice text)
{
    if (text.size > 0)
        memcpy(out, text.bytes, text.size);
    out[text.size] = '\0';
    return out + text.size + 1;
}

/* Internal. Encodes an argument that contains no NUL, into a list that has room for it. */
static ALWAYS_INLINE void arg_list_put(struct arg_list *list, struct arg arg, uint64_t key_hash)
{
    char *out = arg_put_text(list->bytes.bytes + list->bytes.size, arg.key);
    uint64_t value = (uint64_t)(arg.type == ARG_REAL ? value_from_real(arg.real) : arg.integer);

    *out++ = (char)arg.type;
    list->text_hash = hash_pair(list->text_hash + arg.type, key_hash);
    if (arg.type == ARG_TEXT) {
        list->text_hash = hash_pair(list->text_hash, hash_bytes(arg.text.bytes, arg.text.size));
        out = arg_put_text(out, arg.text);
    } else if (arg.type == ARG_INTEGER) {
        list->number_hash = hash_pair(list->number_hash, value);
        for (; value >= 0x80; value >>= 7)
            *out++ = (char)(value | 0x80);
        *out++ = (char)value;
    } else if (arg.type == ARG_REAL) {
        list->number_hash = hash_pair(list->number_hash, value);
        for (size_t i = 0; i < sizeof value; i++)
            *out++ = (char)(value >> 8 * i);
    }
    list->bytes.size = (size_t)(out - list->bytes.bytes);
}

/* A faster arg_list_add for an integer or a NUL-free text. `key_hash` is the key's hash_bytes. */
static ALWAYS_INLINE void arg_list_add_hashed(struct arg_list *list, struct arg arg,
                                              uint64_t key_hash)
{
    size_t end = list->bytes.size + arg.key.size + arg.text.size + MAX_ARG_OVERHEAD_BYTES;

    if (end < list->bytes.capacity && end < MAX_ARG_SET_BYTES / 2)
        arg_list_put(list, arg, key_hash);
    else
        arg_list_add(list, &(struct arg){arg.key, arg.type, arg.text, arg.integer});
}

/* Takes the first argument off a set's bytes. Returns false at their end, or at malformed bytes. */
bool arg_next(struct slice *set, struct arg *arg);

#endif
