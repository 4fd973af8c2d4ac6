/* Passwords that follow a user's name, in any program: --user bob:X, and -u bob -p X. */
#ifndef KYMOPROF_BASE_SECRETS_LOGINS_H
#define KYMOPROF_BASE_SECRETS_LOGINS_H

#include "base/secrets/marked_text.h"

/* Zero it for each command. */
struct login_state {
    enum { LOGIN_NONE, LOGIN_AFTER_OPTION, LOGIN_AFTER_USER, LOGIN_BEFORE_PASSWORD } place;
    bool is_exempt;
};

/* Call this for each word that may be the program, with its folder removed. */
void logins_note_program(struct login_state *state, struct slice name);
/* Marks any password in `word`. Call this for each word of the command, in order. */
void logins_mark_word(struct login_state *state, const struct marked_text *word);

#endif
