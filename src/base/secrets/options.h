/* Secrets that are recognised by the words before them: --password X, or mysql's -pX. */
#ifndef KYMOPROF_BASE_SECRETS_OPTIONS_H
#define KYMOPROF_BASE_SECRETS_OPTIONS_H

#include <stdint.h>

#include "base/secrets/logins.h"
#include "base/secrets/marked_text.h"
#include "base/secrets/names.h"

/* What is known from the earlier words of one command. Zero it for each command. */
struct command_state {
    /*
     * A bit for each entry of `rules`. `named_rules` has it once the rule's program was seen, and
     * `active_rules` once its subcommand, if any, was seen too.
     */
    uint32_t named_rules, active_rules;
    const struct option_rule *awaiting; /* the rule whose option was the last word; or NULL */
    enum secrecy next_word;
    struct login_state login;
    bool follows_set, has_shell, awaits_script;
};

/* Marks secrets in a command's next word. Returns true for a shell script, as after `sh -c`. */
bool options_mark_word(struct command_state *state, const struct marked_text *word);

#endif
