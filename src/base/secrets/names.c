#include "base/secrets/names.h"

#include "base/secrets/marked_text.h"

enum {
    /* A longer value counts as a secret without being read, which keeps the time linear. */
    LONGEST_PLAIN_VALUE = 512,
    LONGEST_COUNT = 4,
    SHORTEST_RANDOM_RUN = 12,
    SHORTEST_MIXED_VALUE = 8,
    UUID_BYTES = 36,
};

/*
 * A name such as API_KEY or apiKey is split into parts, and the last part decides whether it is a
 * secret. So --password-file and --token-limit are not secrets. A last part in this list is
 * skipped, so that PASSWORD_PROD is judged as PASSWORD.
 */
static const char variants[] = "prod production dev test staging admin root base value string hex "
                               "b base hash old new rw ro read write";

static const char passwords[] =
    "*password *passwords *passwd *passphrase *passcode sshpass "
    "*storepass *keypass requirepass masterauth "
    "dbpass pgpass adminpass rootpass userpass ftppass smtppass mailpass proxypass";
static const char other_secrets[] =
    "*secret *apikey *apikeys *accesskey *secretkey *privatekey *authkey *credential *credentials "
    "authorization cookie *pwd pw dbpw adminpw rootpw bindpw jwt bearer creds psk otp mnemonic";

/* A name that ends in one of these parts describes a secret, but does not hold one. */
static const char descriptions[] = "file path dir name arn url env var type mode policy method "
                                   "backend store provider header prompt command cmd version";

/* For these last parts, the part before decides: eos_token is plain, but api_tokens is secret. */
static const struct ambiguous_part {
    const char *part, *plain_after, *secret_after;
    enum secrecy otherwise;
} ambiguous_parts[] = {
    {"*token",
     "eos bos eot pad unk sep cls mask stop start end max min num per next first last special "
     "image video audio class placeholder initializer",
     "", SECRECY_UNLESS_COUNT},
    {"tokens", "", "api auth access", SECRECY_NONE},
    {"pass",
     "one two first second single multi forward backward low high band by render run print enable "
     "disable skip llvm opt per must",
     "", SECRECY_UNLESS_COUNT},
    {"auth", "jobserver", "", SECRECY_UNLESS_COUNT},
    {"key keys",
     "public pub host sort primary foreign partition shard group cache idempotency object s input "
     "output label text metric index join",
     "api access secret private auth account license licence encryption decryption master signing "
     "session client app application shared subscription service admin storage wandb openai hf",
     SECRECY_IF_RANDOM},
    {"pat", "", "github gh gitlab azure ext", SECRECY_IF_RANDOM},
    {"id", "", "secret", SECRECY_NONE},
    {"secrets sig signature", "", "", SECRECY_IF_RANDOM},
    {"rendezvous", "", "kymoprof", SECRECY_NONE},
};

static bool matches(struct slice word, struct slice pattern)
{
    if (pattern.bytes[0] == '*') {
        pattern = slice_from(pattern, 1);
        word = slice_from(word, word.size - pattern.size);
    } else if (pattern.bytes[pattern.size - 1] == '*') {
        word = slice_before(word, --pattern.size);
    }
    /* Comparing the first letters avoids most calls of slice_is_any_case. */
    return word.size == pattern.size &&
           (word.size == 0 || (word.bytes[0] | 0x20) == (pattern.bytes[0] | 0x20)) &&
           slice_is_any_case(word, pattern);
}

bool word_is_listed(struct slice word, const char *list)
{
    while (word.size > 0 && *list) {
        struct slice pattern = {list, 1};

        while (list[pattern.size] > ' ')
            pattern.size++;
        if (matches(word, pattern))
            return true;
        list += pattern.size + (list[pattern.size] == ' ');
    }
    return false;
}

/* Removes and returns the last word of a name such as apiKey. Digits count as separators. */
static struct slice take_last_part(struct slice *name)
{
    while (name->size > 0 && !is_letter(name->bytes[name->size - 1]))
        name->size--;

    size_t end = name->size, start = end;

    while (is_lower(byte_at(*name, start - 1)))
        start--;
    if (start < end)
        start -= is_upper(byte_at(*name, start - 1));
    else
        while (is_upper(byte_at(*name, start - 1)))
            start--;

    struct slice part = slice_from(*name, start);

    name->size = start;
    return part;
}

static bool is_environment_character(char c)
{
    return is_upper(c) || is_digit(c) || c == '_';
}

static bool is_environment_name(struct slice name)
{
    return name.size > 0 && leading_run(name, is_environment_character).size == name.size;
}

/* Judges a name by its start, as for PASSWORD_DB. `rest` is the name without its last part. */
static enum secrecy secrecy_of_start(struct slice rest, struct slice last, bool is_variable)
{
    rest = after_all(rest, "-");
    if (word_is_listed(last, descriptions))
        return SECRECY_NONE;
    /* Hadoop and Spark put a host name last, as in fs.azure.account.key.HOST. */
    if (slice_contains(rest, ".account.key."))
        return SECRECY_USUAL;
    /* We can't list all harmless options such as --password-encoding, so judge by the value. */
    if (word_is_listed(rest, "password_* passwd_* secret_* api_key_* apikey_* "
                             "password-* passwd-* secret-* api-key-* apikey-*"))
        return is_variable ? SECRECY_UNLESS_COUNT : SECRECY_IF_RANDOM;
    return word_is_listed(rest, "token_* token-*") ? SECRECY_IF_RANDOM : SECRECY_NONE;
}

enum secrecy secrecy_of_name(struct slice name)
{
    struct slice rest = name, last = take_last_part(&rest);

    while (word_is_listed(last, variants))
        last = take_last_part(&rest);
    if (word_is_listed(last, passwords))
        return SECRECY_PASSWORD;
    if (word_is_listed(last, other_secrets))
        return SECRECY_USUAL;

    struct slice start = rest, before = take_last_part(&rest);

    for (size_t i = 0; i < sizeof ambiguous_parts / sizeof *ambiguous_parts; i++) {
        const struct ambiguous_part *entry = &ambiguous_parts[i];

        if (!word_is_listed(last, entry->part))
            continue;
        if (word_is_listed(before, entry->plain_after))
            return SECRECY_NONE;
        /* Any environment variable that ends in _KEY, such as STRIPE_KEY, counts as a secret. */
        if (word_is_listed(before, entry->secret_after) ||
            (slice_is(last, "KEY") && before.size > 0 && is_environment_name(name)))
            return SECRECY_USUAL;
        return entry->otherwise;
    }
    return secrecy_of_start(start, last, is_environment_name(name));
}

bool name_is_switch(struct slice name)
{
    return word_is_listed(
        before_any(after_all(name, "-"), "-_"),
        "no ask prompt use with without skip show enable disable disabled require allow");
}

struct slice longest_alphanumeric_run(struct slice text)
{
    struct slice longest = {0};

    while (text.size > 0) {
        struct slice run = leading_run(text, is_alphanumeric);

        longest = run.size > longest.size ? run : longest;
        text = slice_from(text, run.size + 1);
    }
    return longest;
}

static size_t count_of(struct slice text, bool (*belongs)(char))
{
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += belongs(text.bytes[i]);
    return count;
}

static bool looks_random(struct slice value)
{
    struct slice run = longest_alphanumeric_run(value);
    size_t digits = count_of(run, is_digit);

    return (run.size >= SHORTEST_RANDOM_RUN && digits > 0 && digits < run.size) ||
           (value.size >= SHORTEST_MIXED_VALUE && count_of(value, is_digit) > 0 &&
            count_of(value, is_upper) > 0 && before_any(value, "/.,").size == value.size) ||
           (value.size == UUID_BYTES && after_all(value, "0123456789abcdefABCDEF-").size == 0);
}

/* Base64 can also start with /, so such a value counts as a path only if it has few capitals. */
static bool is_path(struct slice value)
{
    return word_is_listed(value, "./* ../* ~/* .\\* *.json *.pem *.key *.txt *.yaml *.yml *.toml "
                                 "*.env *.conf *.cfg *.ini *.p12 *.pub") ||
           (byte_at(value, 1) == ':' && byte_at(value, 2) == '\\') ||
           (byte_at(value, 0) == '/' && count_of(value, is_upper) * 5 <= value.size);
}

/* Whether a shell variable has a default value, as in ${PASSWORD:-x}. */
static bool has_default(struct slice reference)
{
    return slice_starts_with(reference, "{") &&
           (slice_after(reference, ":-").size > 1 || slice_after(reference, ":=").size > 1);
}

/* Whether the value is a placeholder, such as $TOKEN, that a shell or a template will replace. */
static bool is_reference(struct slice value)
{
    return slice_skip(&value, "$") && !has_default(value) &&
           (value.size == 0 || is_environment_name(value) ||
            (is_one_of(value.bytes[0], "{(") && is_one_of(value.bytes[value.size - 1], "})")));
}

bool value_is_secret(struct slice value, enum secrecy secrecy)
{
    if (secrecy == SECRECY_NONE || value.size == 0)
        return false;
    if (value.size > LONGEST_PLAIN_VALUE)
        return true;
    if (word_is_listed(value, "0 1 true false yes no on off none null - = for") ||
        is_reference(value))
        return false;
    if (secrecy == SECRECY_PASSWORD)
        return true;
    if (is_path(value) ||
        (secrecy == SECRECY_UNLESS_COUNT && value.size <= LONGEST_COUNT &&
         after_all(value, "0123456789.-").size == 0) ||
        word_is_listed(value, "auto basic digest ntlm negotiate kerberos gssapi ldap oauth oauth2 "
                              "oidc saml iam trust peer ident md5 scram-sha-256 password token") ||
        (value.bytes[0] == '<' && value.bytes[value.size - 1] == '>'))
        return false;
    return secrecy != SECRECY_IF_RANDOM || looks_random(value);
}
