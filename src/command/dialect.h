/*
 * A dialect describes how a vendor's command line differs from ours. The flags that we honour are
 * the command's ordinary options. The dialect lists the flags that we know but can't honour, so
 * that each gets a warning or an error with a reason, and none is ignored silently.
 *
 * A vendor's tool has modes, such as recording and printing a result. In nsys a verb before the
 * flags names the mode. In the other tools the flags imply the mode, and the command then calls
 * arguments_enter_mode.
 */
#ifndef KYMOPROF_COMMAND_DIALECT_H
#define KYMOPROF_COMMAND_DIALECT_H

#include "base/slice.h"
#include "command/command.h"

/* The mode in which a tool runs a program. */
#define PROFILE "profile"

struct unsupported_flag {
    const char *names; /* words and letters, separated by spaces; NULL ends a table */
    enum { TAKES_NOTHING, TAKES_VALUE } arity;
    enum verdict {
        MET_ANYWAY,      /* accepted silently */
        HARMLESS,        /* a warning */
        CHANGES_MEANING, /* an error */
    } verdict;
    const char *reason;
    const char *usual; /* values that are accepted silently, separated by '|'; or NULL */
};

/* Each list of names is separated by spaces. Only `unsupported` is required. */
struct dialect {
    const struct unsupported_flag *unsupported;
    const char *const (*aliases)[2]; /* {alias, option's name} pairs, up to a NULL */
    const char *verbs;               /* subcommands that choose a mode, such as `profile` */
    const char *reading_flags;       /* flags that switch from recording to reading a result */
    /* Options (NAME or NAME=VALUE) that give only a warning when used in the wrong mode. */
    const char *harmless_in_other_modes;
    const char *taken_once; /* options for which a second value is an error */
    /* Long names take one dash, so letters can't be combined. */
    bool has_single_dashes;
};

bool word_is_among(struct slice word, const char *list, char separator);
/*
 * Finds `value` among `choices`, which are separated by '|', and returns the choice or an empty
 * slice. Case is ignored, and on, true, yes and 1 are synonyms, as are their opposites.
 */
struct slice dialect_find_choice(const char *value, const char *choices);
/* Returns "-" or "--", for a flag whose name has `name_size` bytes. `dialect` may be NULL. */
const char *dialect_dashes(const struct dialect *dialect, size_t name_size);
void dialect_add_unsupported(const struct dialect *dialect, struct buffer *out);
/* Returns true for any option if `mode` is NULL. */
bool option_is_in_mode(const struct option *option, const char *mode);

/* Sets the mode, and refuses or warns of each given option that belongs to another mode. */
bool arguments_enter_mode(struct arguments *arguments, const char *mode, struct error *err);
/* Whether the option's value is among `choices`, as dialect_find_choice compares them. */
bool argument_is(struct arguments *arguments, const char *name, const char *choices);
/* Parses a non-negative integer. Leaves `value` alone if the option was not given. */
bool argument_count(struct arguments *arguments, const char *name, int64_t *value,
                    struct error *err);

/* Both warn if `verdict` is HARMLESS, and fail if it is CHANGES_MEANING. `value` may be NULL. */
bool flag_unsupported(const struct arguments *arguments, const char *name, const char *value,
                      enum verdict verdict, const char *reason, struct error *err);
bool flag_unsupported_as_typed(struct slice typed, const char *value, enum verdict verdict,
                               const char *reason, struct error *err);

#endif
