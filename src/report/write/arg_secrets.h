/* Removes secrets from sets of arguments, by the rules for command lines. */
#ifndef KYMOPROF_REPORT_WRITE_ARG_SECRETS_H
#define KYMOPROF_REPORT_WRITE_ARG_SECRETS_H

#include "report/format/args.h"

enum { PLAIN_KEY_SLOTS = 1 << 10, PLAIN_SET_SLOTS = 1 << 12, PLAIN_TEXT_PAIRS = 1 << 12 };

/* A zeroed redactor is ready. */
struct arg_redactor {
    /* Hashes of the keys, sets and texts that held no secret, so we needn't check them again. */
    uint64_t plain_keys[PLAIN_KEY_SLOTS], plain_sets[PLAIN_SET_SLOTS];
    /* Two hashes per bucket: [1] is for texts that needed the slow check, so [0] can't evict it. */
    uint64_t plain_texts[PLAIN_TEXT_PAIRS][2];
    struct buffer text;
    struct arg_list redacted;
};

/* Redacts `set`, whose bytes then last until the next call. Returns false if memory runs out. */
bool arg_redactor_apply(struct arg_redactor *redactor, struct slice *set, uint64_t text_hash);
void arg_redactor_free(struct arg_redactor *redactor);

#endif
