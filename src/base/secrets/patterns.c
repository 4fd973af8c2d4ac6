#include "base/secrets/patterns.h"

#include "base/array.h"
#include "base/secrets/names.h"

#define QUOTES "\"'"

enum { SHORTEST_TOKEN_BODY = 16, SHORTEST_BEARER_TOKEN = 8, LONGEST_SQL_USER = 128 };

/* In these URLs the rest of the path is a secret, as it alone gives access to the service. */
static const char *const secret_paths[] = {"hooks.slack.com/services/", "discord.com/api/webhooks/",
                                           "api.telegram.org/bot", "conda.anaconda.org/t/"};

/* Returns the rest of `text` after `part`, which lies within `text`. */
static struct slice after(struct slice text, struct slice part)
{
    return slice_between(part.bytes + part.size, text.bytes + text.size);
}

static struct slice skip_bytes(struct slice text, size_t count)
{
    return after(text, slice_before(text, count));
}

/* Returns the quoted text at the start of `text`. The quotes may be escaped, as in nested JSON. */
static struct slice quoted_part(struct slice text)
{
    size_t escapes = text.size - after_all(text, "\\").size, run = 0, size = 0;
    char quote = text.bytes[escapes];
    struct slice inside = skip_bytes(text, escapes + 1);

    for (; size < inside.size; size++) {
        if (inside.bytes[size] == quote && run == escapes)
            return slice_before(inside, size - escapes);
        /* A run of 2 * escapes + 2 backslashes is one literal backslash, so restart the count. */
        run = inside.bytes[size] == '\\' && run + 1 < 2 * escapes + 2 ? run + 1 : 0;
    }
    return inside;
}

/*
 * An escaped quote counts too, except the shell's '\'': we see that quote later, in the unquoted
 * word.
 */
static bool begins_with_quote(struct slice text)
{
    return is_one_of(byte_at(after_all(text, "\\"), 0), QUOTES) && !slice_starts_with(text, "'\\'");
}

/* A name and the `sign` before its value, as in `NAME=`, `"NAME":` or `NAME =`. */
struct label {
    struct slice name, rest;
    char before; /* the character before the name; 0 at the text's start */
    char sign;
    bool is_quoted, is_spaced, is_in_prose;
};

static bool read_sign(struct label *label)
{
    struct slice rest = label->rest;

    label->is_quoted =
        slice_skip(&rest, "\"") || slice_skip(&rest, "'") || slice_skip(&rest, "\\\"");
    slice_skip(&rest, "]");
    label->is_spaced = byte_at(rest, 0) == ' ';
    rest = after_all(rest, " ");
    label->sign = byte_at(rest, 0);
    if (!is_one_of(label->sign, "=:") || byte_at(rest, 1) == label->sign ||
        slice_starts_with(rest, "://"))
        return false;
    rest = skip_bytes(rest, 1);
    if (label->sign == ':' || label->is_spaced || label->is_quoted) {
        label->is_spaced |= byte_at(rest, 0) == ' ';
        rest = after_all(rest, " ");
    }
    label->rest = rest;
    return true;
}

/* Whether NAME:X means that X is NAME's value, unlike in image:tag or host:port. */
static bool colon_gives_value(const struct label *label)
{
    if (label->is_in_prose)
        return label->before == '"' ||
               word_is_listed(label->name, "authorization x-* private-token");
    return label->is_quoted || label->is_spaced || label->name.bytes[0] == '-' ||
           word_is_listed(label->name, "*authorization cookie x-* *-token api-key apikey password");
}

/* Returns the characters that end an unquoted value. They depend on what precedes the name. */
static const char *value_stops(const struct label *label, bool is_line)
{
    if (is_line || label->is_quoted)
        return WHITESPACE QUOTES "\\,;}]";
    switch (label->before) {
    case '?':
    case '&':
    case '#':
        return WHITESPACE QUOTES "&#";
    case ';':
        return byte_at(label->rest, 0) == '{' ? "}" : ";";
    case ',':
        return ",";
    case '(':
    case '[':
    case '{':
        return ",)]}";
    case '"':
        return "\"";
    case '\'':
        return "'";
    default:
        return is_one_of(label->before, WHITESPACE) ? WHITESPACE : "";
    }
}

/* Returns the label's value, or an empty slice if what follows the label can't be a secret. */
static struct slice value_of(const struct label *label, bool is_line)
{
    struct slice rest = label->rest, nothing = {rest.bytes, 0};
    bool is_code = label->is_quoted || (label->sign == '=' && label->is_spaced);
    bool is_whole_word = !is_line && !is_code && !*value_stops(label, false);

    if (label->sign == ':' ? !colon_gives_value(label) : is_line && !is_code)
        return nothing;
    if (begins_with_quote(rest) && !is_whole_word)
        return is_line && !is_code ? nothing : quoted_part(rest);
    /* In code, an unquoted value after = is an expression. A {...} is checked field by field. */
    if (is_code && (label->sign == '=' || byte_at(rest, 0) == '{'))
        return nothing;
    if (is_code && slice_skip(&rest, "["))
        return before_any(rest, "]");

    struct slice scheme = leading_run(rest, is_letter);

    if (byte_at(rest, scheme.size) == ' ' && word_is_listed(scheme, "bearer basic token apikey"))
        rest = after_all(after(rest, scheme), " ");
    return before_any(rest, value_stops(label, is_line));
}

static enum secrecy secrecy_of_label(const struct label *label)
{
    struct slice name = label->name;

    /* Skips the -D of Java's and CMake's definitions, and the -e of Docker's -eNAME. */
    if (!slice_skip(&name, "-D") && is_upper(byte_at(name, 2)))
        slice_skip(&name, "-e");
    if (is_one_of(label->before, "?&") && word_is_listed(name, "key sig *signature"))
        return SECRECY_USUAL;
    return secrecy_of_name(name);
}

/* Returns the value after an option in a JSON or Python list, as in "--token", "x". */
static struct slice value_in_list(struct slice rest)
{
    struct slice next = skip_bytes(rest, 1);

    if (!is_one_of(byte_at(rest, 0), QUOTES) || !slice_skip(&next, ","))
        return (struct slice){0};
    next = after_all(next, " ");
    return begins_with_quote(next) && byte_at(next, 1) != '-' ? quoted_part(next)
                                                              : (struct slice){0};
}

/* Returns the x in MySQL's PASSWORD('x') and SET PASSWORD FOR USER = 'x'. */
static struct slice value_of_mysql_password(struct slice rest)
{
    if (word_is_listed(leading_run(after_all(rest, " "), is_letter), "for")) {
        struct slice user = before_any(slice_before(rest, LONGEST_SQL_USER), "=;");

        rest = after(rest, user);
        if (!slice_skip(&rest, "="))
            return (struct slice){0};
    } else if (!slice_skip(&rest, "(")) {
        return (struct slice){0};
    }
    rest = after_all(rest, " ");
    return begins_with_quote(rest) ? quoted_part(rest) : (struct slice){0};
}

/* Returns the x in SQL's PASSWORD 'x' and IDENTIFIED BY 'x', and in HTTP's Bearer x. */
static struct slice value_after_keyword(struct slice previous, struct slice name, struct slice rest,
                                        bool is_line)
{
    struct slice next = after_all(rest, " "), nothing = {rest.bytes, 0};

    if (!is_line && word_is_listed(name, "password") && !begins_with_quote(next))
        return value_of_mysql_password(rest);
    if (next.size == rest.size)
        return nothing;
    if (slice_is(name, "Bearer")) {
        next = before_any(next, WHITESPACE QUOTES "\\,;");
        return next.size >= SHORTEST_BEARER_TOKEN ? next : nothing;
    }
    /* Give up if `is_line`: in a whole command line, the quotes may be the shell's, not SQL's. */
    if (is_line || !begins_with_quote(next))
        return nothing;
    return word_is_listed(name, "password") ||
                   (word_is_listed(name, "by") && word_is_listed(previous, "identified *_password"))
               ? quoted_part(next)
               : nothing;
}

static void mark_named_values(const struct marked_text *marked, bool is_line)
{
    struct slice text = marked->text, rest = text, previous = {0};

    while (rest.size > 0) {
        struct label label = {.name = leading_run(rest, is_name_character),
                              .before = byte_at(text, text.size - rest.size - 1),
                              .is_in_prose = marked->is_prose};

        if (label.name.size == 0) {
            rest = skip_bytes(rest, 1);
            continue;
        }
        rest = label.rest = after(rest, label.name);
        /* Only these characters can lead from a name to a value. */
        if (!is_one_of(byte_at(rest, 0), QUOTES "\\] =:(")) {
            previous = label.name;
            continue;
        }

        bool has_sign = read_sign(&label);
        bool is_listed_option = label.is_quoted && slice_starts_with(label.name, "--");
        enum secrecy secrecy =
            has_sign || is_listed_option ? secrecy_of_label(&label) : SECRECY_PASSWORD;
        struct slice value = {0};

        if (secrecy != SECRECY_NONE)
            value = has_sign           ? value_of(&label, is_line)
                    : is_listed_option ? value_in_list(rest)
                                       : value_after_keyword(previous, label.name, rest, is_line);
        if (value_is_secret(value, secrecy)) {
            mark_secret(marked, value);
            rest = after(rest, value);
        }
        previous = label.name;
    }
}

/* Whether the text may have been cut off inside a URL's password, before the @. */
static bool is_cut_login(const struct marked_text *word, struct slice scheme, struct slice url)
{
    return after(word->text, url).size == 0 && before_any(url, "/@{<%$").size == url.size &&
           !word_is_listed(scheme, "*docker *docker-daemon *library *shub *oras *oci");
}

/* Marks the password or token before a URL's host. `url` is the text after the "://". */
static void mark_user_of_url(const struct marked_text *word, struct slice scheme, struct slice url)
{
    struct slice authority = before_any(url, "/?#"), port = slice_after(authority, ":");
    size_t at = slice_find_last(authority, '@');

    /* A password may contain an unescaped slash, so look for the @ beyond the first slash too. */
    if (at == SLICE_NOT_FOUND && port.size > 0 && !slice_is_digits(before_any(port, ",;")) &&
        authority.bytes[0] != '[')
        at = is_cut_login(word, scheme, url) ? url.size : slice_find_last(url, '@');
    if (at == SLICE_NOT_FOUND)
        return;
    /* If the "host" has no dot or port, it is probably part of a password that contains @. */
    if (port.size > 0 && at < authority.size &&
        before_any(slice_from(authority, at), ".:").size == authority.size - at)
        at = slice_find_last(before_any(url, "?"), '@');

    struct slice both = slice_before(url, at), user = before_any(both, ":");
    struct slice password = slice_from(both, user.size + 1);

    if (value_is_secret(password, SECRECY_PASSWORD))
        mark_secret(word, password);
    /* The user name may itself be a token, as in https://TOKEN@host. */
    if (password.size > 0
            ? word_is_listed(password, "x-oauth-basic") || value_is_secret(user, SECRECY_IF_RANDOM)
            : word_is_listed(scheme, "*http *https *redis *rediss *nats") &&
                  value_is_secret(user, SECRECY_PASSWORD))
        mark_secret(word, user);
}

static void mark_urls(const struct marked_text *word)
{
    struct slice rest = word->text;

    for (size_t at = slice_find(rest, "://"); at != SLICE_NOT_FOUND;) {
        struct slice scheme = slice_before(rest, at);

        rest = skip_bytes(rest, at + strlen("://"));
        at = slice_find(rest, "://");

        struct slice url = before_any(slice_before(rest, at), WHITESPACE "\"");

        mark_user_of_url(word, scheme, url);
        for (size_t i = 0; i < COUNT_OF(secret_paths); i++) {
            struct slice path = url;

            if (slice_skip(&path, secret_paths[i]))
                mark_secret(word, before_any(path, "'"));
        }
    }
}

/* Marks the password in USER:PASSWORD@HOST, and in Oracle's USER/PASSWORD@HOST. */
static void mark_login(const struct marked_text *word)
{
    struct slice text = word->text, name = leading_run(text, is_name_character);

    if (byte_at(text, name.size) == '=')
        text = skip_bytes(text, name.size + 1);

    bool is_oracle =
        slice_skip(&text, "jdbc:oracle:thin:") || slice_skip(&text, "jdbc:oracle:oci:");
    struct slice user = leading_run(text, is_name_character);
    struct slice rest = before_any(skip_bytes(text, user.size + 1), WHITESPACE);
    size_t at = slice_find_last(rest, '@');
    struct slice password = slice_before(rest, at), host = slice_from(rest, at);

    if (user.size < 2 || byte_at(text, user.size) != (is_oracle ? '/' : ':') || host.size < 2)
        return;

    /* Container images, package names and scp paths have the same form as a login. */
    bool is_other = word_is_listed(user, "mailto ssh npm jsr pkg git github") ||
                    word_is_listed(host, "@sha256:* @sha512:* @latest") ||
                    (slice_contains(password, "/") && !slice_starts_with(host, "@tcp("));

    if ((is_oracle || !is_other) && value_is_secret(password, SECRECY_PASSWORD))
        mark_secret(word, password);
}

/* Moves past the first of these prefixes that `name` has. Spaces separate the prefixes. */
static bool skip_any(struct slice *name, const char *prefixes)
{
    for (struct slice rest = slice_of(prefixes); rest.size > 0;) {
        struct slice prefix = slice_take_until(&rest, ' ');

        if (slice_equals(slice_before(*name, prefix.size), prefix)) {
            *name = slice_from(*name, prefix.size);
            return true;
        }
    }
    return false;
}

static bool is_token(struct slice name)
{
    if (name.size < SHORTEST_TOKEN_BODY)
        return false;
    /* A JSON Web Token has three parts. Any JSON in Base64 begins with eyJ, but has no dots. */
    if (slice_starts_with(name, "eyJ"))
        return slice_contains(slice_after(name, "."), ".");
    return skip_any(&name, DISTINCT_TOKEN_PREFIXES) ||
           (skip_any(&name, COMMON_TOKEN_PREFIXES) &&
            longest_alphanumeric_run(name).size >= SHORTEST_TOKEN_BODY);
}

static void mark_tokens(const struct marked_text *word)
{
    for (struct slice rest = word->text; rest.size > 0;) {
        struct slice name = leading_run(rest, is_name_character);

        if (is_token(name))
            mark_secret(word, name);
        rest = slice_from(rest, name.size + 1);
    }
}

static void mark_private_keys(const struct marked_text *marked)
{
    static const char heading_end[] = "PRIVATE KEY-----";

    for (struct slice rest = marked->text; (rest = slice_after(rest, heading_end)).size > 0;) {
        struct slice key = slice_before(rest, slice_find(rest, "-----END"));

        mark_secret(marked, key);
        rest = slice_after(after(rest, key), heading_end);
    }
}

static bool reads_password(struct slice command)
{
    return slice_contains(command, "--password-stdin") || slice_contains(command, "--with-token") ||
           slice_contains(command, "sudo -S") || slice_contains(command, "chpasswd");
}

/* Marks the X in pipelines such as `echo X | docker login --password-stdin`. */
static void mark_piped_passwords(const struct marked_text *line)
{
    for (struct slice rest = line->text; (rest = slice_after(rest, "echo ")).size > 0;) {
        slice_skip(&rest, "-n ");

        struct slice echoed = before_any(rest, "|;\n"), value = slice_trim(echoed);

        rest = after(rest, echoed);
        if (slice_skip(&rest, "|") && reads_password(before_any(rest, "|;&\n")) &&
            value_is_secret(before_any(after_all(value, QUOTES "\\"), QUOTES), SECRECY_PASSWORD))
            mark_secret(line, value);
    }
}

void patterns_mark_word(const struct marked_text *word)
{
    mark_named_values(word, false);
    mark_urls(word);
    mark_login(word);
    mark_tokens(word);
    mark_private_keys(word);
}

void patterns_mark_line(const struct marked_text *line)
{
    mark_named_values(line, true);
    mark_piped_passwords(line);
    if (slice_contains(line->text, "-----END"))
        mark_private_keys(line);
}
