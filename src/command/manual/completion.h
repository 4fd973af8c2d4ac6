/* Chooses what a shell completes for a value or an operand, from its name in the help. */
#ifndef KYMOPROF_COMMAND_MANUAL_COMPLETION_H
#define KYMOPROF_COMMAND_MANUAL_COMPLETION_H

#include "base/slice.h"
#include "command/command.h"

enum completion_kind {
    COMPLETE_NOTHING,
    COMPLETE_FILES,
    COMPLETE_PIDS,
    COMPLETE_HOSTS,
    COMPLETE_PROGRAMS,
    COMPLETE_CHOICE, /* one of a fixed set of words */
    COMPLETE_LIST,   /* several such words, separated by commas */
};

struct completion {
    enum completion_kind kind;
    struct slice name;
    const char *(*choice_at)(int index); /* NULL if `name` lists the words, as in a|b */
};

/* Whether to offer the option. False if an earlier one, such as another mode's, has its name. */
bool completion_has_option(const struct command *command, const struct option *option);
/* Returns the option's letter, or 0 if an earlier option has the same letter. */
char completion_letter(const struct command *command, const struct option *option);
/* Returns the completion for an option's value. The option must take a value. */
struct completion completion_for_value(const struct option *option);
/* Sets the completion for operand `index`. False if there is none, or the usage has "A or B". */
bool completion_for_operand(const struct command *command, int index,
                            struct completion *completion);
/* Whether more files may follow the first `named` operands. */
bool completion_has_more_operands(const struct command *command, int named);
/* Adds the words of a choice or a list, each after a space. */
void completion_add_words(const struct completion *completion, struct buffer *out);

#endif
