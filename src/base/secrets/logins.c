#include "base/secrets/logins.h"

#include "base/secrets/names.h"

/* In these programs USER:X gives a group or a path, and -p takes no password. */
static const char exempt_programs[] = "docker docker-compose podman nerdctl runc start-stop-daemon "
                                      "rsync squeue scancel sprio journalctl mysql* mariadb*";

void logins_note_program(struct login_state *state, struct slice name)
{
    state->is_exempt |= word_is_listed(name, exempt_programs);
}

/*
 * Matches options like -u and --user. Slurm's --mail-user and --account are left out, as a -p after
 * them gives a partition, not a password.
 */
static bool is_user_option(struct slice name)
{
    return name.size > 1 && name.bytes[0] == '-' &&
           leading_run(name, is_name_character).size == name.size &&
           word_is_listed(name, "-u *user *username *user-name *user_name *login") &&
           !slice_is(name, "--mail-user");
}

/* Marks the password in USER:PASSWORD. Returns true if `value` is only a user's name. */
static bool mark_user(const struct marked_text *word, struct slice value)
{
    struct slice user = before_any(value, ":"), password = slice_from(value, user.size + 1);
    bool is_owner = slice_is_digits(user) && slice_is_digits(password);

    /* Reject scripts and paths, as in `python -u train.py`, where -u names no user. */
    if (user.size < 2 || user.bytes[0] == '-' || slice_contains(user, "/") ||
        word_is_listed(user, "*.py") || slice_starts_with(password, "//"))
        return false;
    if (!is_owner && value_is_secret(password, SECRECY_PASSWORD))
        mark_secret(word, password);
    return user.size == value.size;
}

void logins_mark_word(struct login_state *state, const struct marked_text *word)
{
    struct slice text = word->text, name = before_any(text, "=");
    bool follows_user = false;

    if (state->is_exempt)
        return;
    if (state->place == LOGIN_AFTER_USER && slice_is(text, "-p")) {
        state->place = LOGIN_BEFORE_PASSWORD;
        return;
    }
    if (is_user_option(text)) {
        state->place = LOGIN_AFTER_OPTION;
        return;
    }
    if (is_user_option(name))
        follows_user = mark_user(word, slice_from(text, name.size + 1));
    else if (state->place == LOGIN_AFTER_OPTION)
        follows_user = mark_user(word, text);
    /* A value of only digits is more often a port or a pid than a password. */
    else if (state->place == LOGIN_BEFORE_PASSWORD && byte_at(text, 0) != '-' &&
             after_all(text, "0123456789,:").size > 0 && value_is_secret(text, SECRECY_USUAL))
        mark_secret(word, text);
    state->place = follows_user ? LOGIN_AFTER_USER : LOGIN_NONE;
}
