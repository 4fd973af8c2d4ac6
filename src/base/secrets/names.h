/* Judges by the name of an option, a variable or a field whether its value is a secret. */
#ifndef KYMOPROF_BASE_SECRETS_NAMES_H
#define KYMOPROF_BASE_SECRETS_NAMES_H

#include "base/slice.h"

enum secrecy {
    SECRECY_NONE,
    SECRECY_IF_RANDOM,    /* secret only if the value looks random, as --key may name a column */
    SECRECY_UNLESS_COUNT, /* secret unless a small number, as for --token or --pass */
    SECRECY_USUAL,        /* secret unless a path or a method's name, as for --secret */
    SECRECY_PASSWORD,
};

enum secrecy secrecy_of_name(struct slice name);
bool value_is_secret(struct slice value, enum secrecy secrecy);
/* Whether an option's name, such as --no-password, suggests that it takes no value. */
bool name_is_switch(struct slice name);
/* The longest run of letters and digits. It is long in a generated token, and short in a phrase. */
struct slice longest_alphanumeric_run(struct slice text);

/* Matches `word` to space-separated patterns, ignoring case. * at either end matches any text. */
bool word_is_listed(struct slice word, const char *list);

#endif
