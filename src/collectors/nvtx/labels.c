#include "collectors/nvtx/labels.h"

#include <inttypes.h>
#include <stdio.h>

#include "report/format/iteration.h"

/* `wanted` is NAME, for any domain, or NAME@DOMAIN. */
static bool is_capture_range(const char *wanted, const struct record *record, const char *text)
{
    if (!wanted || strlen(wanted) < record->name_bytes ||
        memcmp(wanted, text + record->domain_bytes, record->name_bytes) != 0)
        return false;
    wanted += record->name_bytes;
    return !*wanted || (*wanted == '@' && strlen(wanted + 1) == record->domain_bytes &&
                        memcmp(wanted + 1, text, record->domain_bytes) == 0);
}

void labels_expire(struct labels *labels, int64_t now_ns)
{
    struct store_limits limits = labels->recording->options->limits;

    if (now_ns < labels->expires_ns || !(limits.keep_ns || limits.max_bytes))
        return;
    memset(labels->cache, 0, sizeof labels->cache);
    name_cache_free(&labels->passing_names);
    labels->expires_ns = limits.keep_ns
                             ? now_ns + (limits.max_bytes ? NS_PER_SECOND : limits.keep_ns / 2)
                             : INT64_MAX;
}

static uint32_t name_id(struct labels *labels, const char *name, size_t size)
{
    struct writer *writer = labels->recording->writer;
    uint32_t *id = labels->expires_ns ? name_cache_find(&labels->passing_names, name, size) : NULL;

    if (id && !*id)
        *id = writer_passing_bytes(writer, name, size, labels->expires_ns);
    return id ? *id : writer_bytes(writer, name, size);
}

static void add_number(struct arg_list *list, enum nvtx_arg_type type, struct slice key,
                       uint64_t word)
{
    char digits[24];

    if (type == NVTX_ARG_DROPPED) {
        list->dropped_count += (uint32_t)word;
    } else if (type == NVTX_ARG_REAL) {
        arg_list_add_real(list, key, value_to_real((int64_t)word));
    } else if (type == NVTX_ARG_SIGNED || word <= INT64_MAX) {
        arg_list_add_integer(list, key, (int64_t)word);
    } else {
        /* Store it as text, as a double would lose digits. */
        snprintf(digits, sizeof digits, "%" PRIu64, word);
        arg_list_add_text(list, key, slice_of(digits));
    }
}

uint32_t labels_store_args(struct labels *labels, struct slice args)
{
    while (args.size > 0) {
        enum nvtx_arg_type type = (uint8_t)*args.bytes;
        uint64_t word;

        args = slice_from(args, 1);

        struct slice key = slice_take_until(&args, '\0');

        if (type == NVTX_ARG_TEXT) {
            arg_list_add_text(&labels->args, key, slice_take_until(&args, '\0'));
        } else if (args.size >= sizeof word) {
            memcpy(&word, args.bytes, sizeof word);
            args = slice_from(args, sizeof word);
            add_number(&labels->args, type, key, word);
        }
    }
    return writer_arg_set(labels->recording->writer, &labels->args);
}

static struct label make_label(struct labels *labels, struct record record, const char *text)
{
    struct slice args = {text + record.domain_bytes, record.name_bytes};

    record.name_bytes = (uint16_t)slice_take_until(&args, '\0').size;

    const struct recording *recording = labels->recording;
    const char *name = text + record.domain_bytes;
    struct iteration_mark mark =
        iteration_mark_of(name, record.name_bytes, recording->options->iteration);

    return (struct label){
        .domain =
            record.domain_bytes ? writer_bytes(recording->writer, text, record.domain_bytes) : 0,
        .name = name_id(labels, name, record.name_bytes),
        .iteration = mark.number,
        .iteration_strength = (int16_t)mark.strength,
        .is_capture_range = is_capture_range(recording->options->capture_range, &record, text),
        .args = args,
    };
}

struct label labels_find(struct labels *labels, const struct record *record, const uint64_t *text)
{
    size_t words = record_text_words(record);
    uint64_t shape = record_shape(record);

    if (words == 0 || words > CACHED_TEXT_WORDS)
        return make_label(labels, *record, (const char *)text);

    struct cached_label *slot = labels_slot(labels, shape, text, words);

    if (!labels_slot_holds(slot, shape, text, words)) {
        memcpy(slot->text, text, words * sizeof *text);
        slot->shape = shape;
        slot->label = make_label(labels, *record, (const char *)slot->text);
        slot->round = labels->round - 1;
        slot->arg_set = 0;
    }
    /* Only burst_read uses `arg_set`, and only for a push. */
    if (slot->label.args.size > 0 && slot->round != labels->round && record->kind == RECORD_PUSH) {
        slot->arg_set = labels_store_args(labels, slot->label.args);
        slot->round = labels->round;
    }
    return slot->label;
}
