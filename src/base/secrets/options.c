#include "base/secrets/options.h"

#include "base/array.h"

enum option_form {
    FORM_VALUE,    /* -p X, or -pX */
    FORM_ATTACHED, /* only -pX; a bare -p makes the program prompt */
    FORM_FIRST,    /* like FORM_VALUE, but only before the command that sshpass runs */
    FORM_OPERAND,  /* every word that is not an option */
};

/* Options that take a password in these programs, but mean something else in others. */
static const struct option_rule {
    const char *programs, *subcommand, *options;
    enum option_form form;
    const char *separators; /* the secret follows the first of these; NULL for the whole value */
} rules[] = {
    {"mysql* mariadb* mydumper myloader xtrabackup 7z 7za 7zr 7zz rar unrar", NULL, "-p",
     FORM_ATTACHED},
    {"mysqladmin nmcli", NULL, "password"},
    {"ngrok", NULL, "authtoken add-authtoken"},
    {"sshpass", NULL, "-p", FORM_FIRST},
    {"mongo* cqlsh cypher-shell beeline useradd usermod psexec psexec64 rabbitmqadmin", NULL, "-p"},
    {"docker podman buildah skopeo nerdctl helm oras az oc cf", "login", "-p"},
    {"twine", NULL, "-p"},
    {"aws", "put-parameter", "--value"},
    {"az", "secret", "--value"},
    {"gh", "secret", "-b --body"},
    {"redis-cli redis-benchmark valkey-cli keydb-cli", NULL, "-a AUTH auth"},
    {"sqlcmd bcp osql isql mosquitto_pub mosquitto_sub ipmitool zip unzip", NULL, "-P"},
    {"ldap*", NULL, "-w"},
    {"snmp*", NULL, "-c -A -X"},
    {"openssl", NULL, "-k -K -passin -passout"},
    {"ssh-keygen", NULL, "-N -P"},
    {"xfreerdp* wlfreerdp", NULL, "/p:", FORM_ATTACHED},
    {"curl", NULL, "-b"},
    {"curl", NULL, "-u -U -E --user --proxy-user --cert", FORM_VALUE, ":"},
    {"etcdctl", NULL, "--user", FORM_VALUE, ":"},
    {"http https xh", NULL, "-a", FORM_VALUE, ":"},
    {"ab", NULL, "-A -P", FORM_VALUE, ":"},
    {"lftp", NULL, "-u", FORM_VALUE, ","},
    {"smbclient rpcclient smbget", NULL, "-U --user", FORM_VALUE, "%"},
    {"sqlplus sqlldr expdp impdp rman", NULL, "", FORM_OPERAND, "/"},
    {"wandb vault cargo", "login", "", FORM_OPERAND},
};

_Static_assert(COUNT_OF(rules) <= 32, "a bit for each in struct command_state");

static const char shells[] = "sh bash dash zsh ksh csh tcsh fish su runuser script flock cmd "
                             "powershell pwsh sbatch";

/* These words are followed by NAME VALUE, as in `aws configure set`, csh and MPICH's mpiexec. */
static const char setters[] = "set setx setenv --setenv -env -genv config --global";

static struct slice program_name(struct slice path)
{
    size_t start = path.size;

    while (start > 0 && !is_one_of(path.bytes[start - 1], "/\\"))
        start--;

    struct slice name = slice_from(path, start);

    return word_is_listed(name, "*.exe") ? slice_before(name, name.size - strlen(".exe")) : name;
}

/* Any word may be the program, as sudo, env, srun or `docker exec` may come first. */
static void note_program(struct command_state *state, struct slice word)
{
    struct slice name = program_name(word);

    /* Skips words that can't be programs. A dot is allowed in a version, as in mysql5.7. */
    if (!is_alphanumeric(byte_at(name, 0)) || slice_contains(word, "=") ||
        before_any(name, "[]{}").size < name.size ||
        (slice_contains(name, ".") && !is_digit(byte_at(name, name.size - 1))))
        return;
    state->has_shell |= word_is_listed(name, shells);
    logins_note_program(&state->login, name);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        uint32_t bit = UINT32_C(1) << i;

        if (word_is_listed(name, rules[i].programs))
            state->named_rules |= bit;
        else if (!rules[i].subcommand || !slice_is(word, rules[i].subcommand))
            continue;
        if (!rules[i].subcommand || slice_is(word, rules[i].subcommand))
            state->active_rules |= state->named_rules & bit;
    }
}

/* Matches only -x and --name[=value], as a password can also begin with a dash. */
static bool is_option(struct slice word)
{
    struct slice name = before_any(word, "=");

    return (word.size == 2 && word.bytes[0] == '-') ||
           (slice_starts_with(word, "--") &&
            leading_run(name, is_name_character).size == name.size);
}

/* Recognises the ports in `docker run --name mysql -p3306:3306`, which are not a password. */
static bool is_port_mapping(struct slice value)
{
    return slice_contains(value, ":") && after_all(value, "0123456789.:").size == 0;
}

static void mark_value(const struct option_rule *rule, const struct marked_text *word,
                       struct slice value)
{
    if (rule->separators) {
        struct slice user = before_any(value, rule->separators);

        /* Many services take an API key as the user name, with no password: `curl -u KEY:`. */
        if (user.size + 1 == value.size && value_is_secret(user, SECRECY_IF_RANDOM))
            mark_secret(word, user);
        value = slice_from(value, user.size + 1);
    }
    if (rule->form == FORM_OPERAND && rule->separators)
        value = before_any(value, "@");
    if (value_is_secret(value, SECRECY_PASSWORD) && !is_port_mapping(value))
        mark_secret(word, value);
}

/* Whether `word` is a group of short options that ends with `option`, as in `curl -fsSu`. */
static bool ends_group(struct slice word, struct slice option)
{
    return option.size == 2 && word.size > 2 && word.bytes[0] == '-' &&
           leading_run(slice_from(word, 1), is_letter).size == word.size - 1 &&
           word.bytes[word.size - 1] == option.bytes[1];
}

/* Marks the secret that `rule` finds in `word`. Returns true if `word` is one of its options. */
static bool apply_rule(struct command_state *state, const struct option_rule *rule,
                       const struct marked_text *word)
{
    struct slice text = word->text;

    if (rule->form == FORM_OPERAND && !is_one_of(byte_at(text, 0), "-@/") &&
        !slice_contains(text, "://") && (rule->separators || !slice_contains(text, "=")))
        mark_value(rule, word, text);
    for (struct slice list = slice_of(rule->options), option;
         (option = slice_take_word(&list)).size > 0;) {
        struct slice rest = slice_from(text, option.size);
        bool begins = slice_equals(slice_before(text, option.size), option);

        if ((begins && rest.size == 0) || (rule->separators && ends_group(text, option))) {
            state->awaiting = rule->form == FORM_ATTACHED ? NULL : rule;
            return true;
        }
        if (begins && (option.size == 2 || rule->form == FORM_ATTACHED || slice_skip(&rest, "="))) {
            mark_value(rule, word, rest);
            return true;
        }
    }
    return false;
}

static void apply_rules(struct command_state *state, const struct marked_text *word)
{
    for (size_t i = 0; state->active_rules && i < COUNT_OF(rules); i++) {
        uint32_t bit = UINT32_C(1) << i;

        if (!(state->active_rules & bit))
            continue;

        bool is_applied = apply_rule(state, &rules[i], word);

        /* The options of sshpass end at its password, or at the program that it runs. */
        if (rules[i].form == FORM_FIRST && (is_applied || byte_at(word->text, 0) != '-'))
            state->active_rules &= ~bit;
    }
}

/* Returns the secrecy of the value after --NAME, -NAME, Windows' /NAME or `config set NAME`. */
static enum secrecy secrecy_after(const struct command_state *state, struct slice word)
{
    struct slice name = word;

    if (state->follows_set && byte_at(word, 0) != '-')
        return slice_contains(word, "=") ? SECRECY_NONE : secrecy_of_name(word);
    if (!slice_skip(&name, "-") && !word_is_listed(word, "/password /pass /pwd /token"))
        return SECRECY_NONE;
    slice_skip(&name, "/");
    if (leading_run(name, is_name_character).size < name.size)
        return SECRECY_NONE;

    enum secrecy secrecy = secrecy_of_name(name);

    return name_is_switch(name) ? MIN(secrecy, SECRECY_IF_RANDOM) : secrecy;
}

static bool introduces_script(struct slice word)
{
    return ends_group(word, slice_of("-c")) ||
           word_is_listed(word, "-c /c /k -command --command --wrap");
}

bool options_mark_word(struct command_state *state, const struct marked_text *word)
{
    struct slice text = word->text;
    const struct option_rule *awaiting = state->awaiting;
    enum secrecy secrecy = state->next_word;
    bool is_script = state->awaits_script;

    state->awaiting = NULL;
    if (awaiting && !is_option(text))
        mark_value(awaiting, word, text);
    else
        apply_rules(state, word);
    if (!is_option(text) && value_is_secret(text, secrecy))
        mark_secret(word, text);
    logins_mark_word(&state->login, word);
    state->next_word = secrecy_after(state, text);
    state->follows_set = word_is_listed(text, setters);
    state->awaits_script = state->has_shell && introduces_script(text);
    if (byte_at(text, 0) != '-')
        note_program(state, text);
    return is_script;
}
