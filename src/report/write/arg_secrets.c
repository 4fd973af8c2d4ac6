#include "report/write/arg_secrets.h"

#include "base/hash.h"
#include "base/secrets/names.h"
#include "base/secrets/redaction.h"

/* Returns whether the argument holds a secret. Its redacted value is then in `redactor->text`. */
static bool has_secret(struct arg_redactor *redactor, const struct arg *arg)
{
    uint64_t key_hash = hash_bytes(arg->key.bytes, arg->key.size);
    uint64_t *key_slot = &redactor->plain_keys[key_hash % PLAIN_KEY_SLOTS];
    enum secrecy secrecy = *key_slot == key_hash ? SECRECY_NONE : secrecy_of_name(arg->key);
    struct buffer *text = &redactor->text;

    if (secrecy == SECRECY_NONE)
        *key_slot = key_hash;
    text->size = 0;
    /* Redact a number only if its key names a password. For "token", it is a count or an id. */
    if (arg->type == ARG_TEXT ? value_is_secret(arg->text, secrecy)
                              : arg->type != ARG_NULL && secrecy == SECRECY_PASSWORD) {
        buffer_add_text(text, REDACTED);
        return true;
    }
    if (arg->type != ARG_TEXT)
        return false;

    uint64_t hash = hash_bytes(arg->text.bytes, arg->text.size) | 1;
    uint64_t *pair = redactor->plain_texts[hash / 2 % PLAIN_TEXT_PAIRS];

    if (pair[0] == hash || pair[1] == hash)
        return false;
    if (redaction_may_change(arg->text)) {
        redaction_add_line(text, arg->text);
        if (!slice_equals(arg->text, (struct slice){text->bytes, text->size}))
            return true;
        pair[1] = hash;
    } else {
        pair[0] = hash;
    }
    return false;
}

bool arg_redactor_apply(struct arg_redactor *redactor, struct slice *set, uint64_t text_hash)
{
    /* Cache the result by `text_hash`. It omits the numbers, but their values don't matter here. */
    uint64_t *slot = &redactor->plain_sets[text_hash % PLAIN_SET_SLOTS];
    struct arg_list *redacted = &redactor->redacted;
    struct slice rest = *set;
    struct arg arg;
    bool any = false;

    if (*slot == text_hash || redaction_is_off())
        return true;
    while (!any && arg_next(&rest, &arg))
        any = has_secret(redactor, &arg);
    if (!any) {
        *slot = text_hash;
        return true;
    }
    arg_list_clear(redacted);
    while (arg_next(set, &arg)) {
        if (has_secret(redactor, &arg)) {
            arg.type = ARG_TEXT;
            arg.text = (struct slice){redactor->text.bytes, redactor->text.size};
        }
        arg_list_add(redacted, &arg);
    }
    *set = arg_list_finish(redacted);
    return !redactor->text.failed && !redacted->bytes.failed;
}

void arg_redactor_free(struct arg_redactor *redactor)
{
    buffer_free(&redactor->text);
    arg_list_free(&redactor->redacted);
}
