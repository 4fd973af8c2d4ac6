/*
 * Removes passwords, tokens and the credentials in URLs from command lines, and leaves the rest
 * unchanged. docs/reference/privacy.md lists the forms.
 *
 * The input is a line of text and not a list of words, because Windows, other tools' files and
 * older reports give only a line.
 */
#ifndef KYMOPROF_BASE_SECRETS_REDACTION_H
#define KYMOPROF_BASE_SECRETS_REDACTION_H

#include "base/buffer.h"
#include "base/slice.h"

/* Stands for a secret of any length. */
#define REDACTED "***"

/* Appends `line` without its secrets. If memory runs out, fails `out` and leaks no secret. */
void redaction_add_line(struct buffer *out, struct slice line);
/* Like redaction_add_line, for prose. For example, "token: No such file" is left unchanged. */
void redaction_add_message(struct buffer *out, struct slice message);
/* A quick test that returns false only if `line` holds no secret, as with most names. */
bool redaction_may_change(struct slice line);

/* Turns redaction off in the whole process, for --keep-secrets. Call before starting threads. */
void redaction_turn_off(void);
bool redaction_is_off(void);

#endif
