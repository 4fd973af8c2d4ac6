#include "remote/install.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "os/file.h"
#include "remote/bundle.h"

/* The text of install.sh, which the build embeds. */
extern const unsigned char remote_install[];

struct dialogue {
    struct installation *installation;
    struct ssh *ssh;
    char mark[32];
    struct buffer line;
    struct bundle bundle;
    struct error *err;
};

static bool hear(struct dialogue *dialogue, struct progress *progress)
{
    return ssh_await_line(dialogue->ssh, dialogue->mark, &dialogue->line, progress, dialogue->err);
}

/* If the script's last line began with `word`, returns the rest of that line, and else NULL. */
static const char *heard(struct dialogue *dialogue, const char *word)
{
    const char *line = buffer_text(&dialogue->line);

    return text_starts_with(line, word) ? line + strlen(word) : NULL;
}

static void finish_step(struct dialogue *dialogue, const char *next_step, struct error *detail)
{
    struct installation *installation = dialogue->installation;

    installation->tell(installation->context, installation->step, detail->message);
    installation->step = next_step;
}

/* The command is one line without `\` or `!`, so that csh and fish pass it on unchanged. */
static bool log_in(struct dialogue *dialogue)
{
    struct installation *installation = dialogue->installation;
    struct error text;

    error_set(
        &text,
        "exec sh -c 'echo; echo \"$1\" hello; eval \"$(dd bs=1 count=%zu 2>/dev/null)\"' sh %s",
        strlen((const char *)remote_install), dialogue->mark);
    if (!ssh_start(dialogue->ssh, installation->ssh_command, installation->host, text.message,
                   dialogue->err) ||
        !hear(dialogue, NULL))
        return false;
    error_set(&text, "Logged in to %s.", installation->host);
    finish_step(dialogue, "system", &text);
    buffer_add_text(&dialogue->ssh->link.unsent, (const char *)remote_install);
    return hear(dialogue, NULL);
}

static bool is_too_old(const char *release)
{
    long number = 0;
    char *end = NULL;

    for (int part = 0; part < 3; part++, release = end + (*end == '.'))
        number = number * 1000 + strtol(release, &end, 10) % 1000;
    return number < 2006018;
}

static bool load_bundle(struct dialogue *dialogue, const char *processor)
{
    const char *host = dialogue->installation->host;
    struct buffer folder = {0};

    buffer_printf(&folder, "%s/%s", dialogue->installation->targets_folder, processor);

    bool ok =
        file_is_folder(buffer_text(&folder))
            ? bundle_load(&dialogue->bundle, buffer_text(&folder), dialogue->err)
            : error_set(dialogue->err,
                        "%s has an %s processor, and this kymoprof was built without a "
                        "remote recorder for that; run `make %s` in its source",
                        host, processor, strcmp(processor, "aarch64") == 0 ? "aarch64" : "all");

    buffer_free(&folder);
    return ok;
}

static bool check_system(struct dialogue *dialogue)
{
    const char *host = dialogue->installation->host, *facts = heard(dialogue, "system ");
    char system[64] = "", processor[64] = "", release[128] = "";
    struct error detail;

    if (!facts || sscanf(facts, "%63s %63s %127s", system, processor, release) != 3)
        return error_set(dialogue->err,
                         "cannot tell what system %s has, as `uname` fails there; "
                         "check its PATH",
                         host);
    if (strcmp(system, "Linux") != 0)
        return error_set(dialogue->err, "%s runs %s, and kymoprof records only on Linux", host,
                         system);
    if (strcmp(processor, "x86_64") != 0 && strcmp(processor, "aarch64") != 0)
        return error_set(
            dialogue->err,
            "%s has an unsupported processor, %s; kymoprof records on x86_64 and aarch64", host,
            processor);
    if (is_too_old(release))
        return error_set(dialogue->err, "%s runs Linux %s, and kymoprof needs 2.6.18 or later",
                         host, release);
    if (!load_bundle(dialogue, processor))
        return false;
    error_set(&detail, "Linux %s on %s.", release, processor);
    finish_step(dialogue, "collector", &detail);
    return true;
}

/* Sends the bundle's files until one is refused. Leaves the last reply in `dialogue->line`. */
static bool upload(struct dialogue *dialogue)
{
    struct progress *progress = dialogue->installation->progress;
    struct buffer *out = &dialogue->ssh->link.unsent;

    if (progress)
        *progress = (struct progress){progress->show, 0, dialogue->bundle.size_bytes};
    for (size_t i = 0; i < dialogue->bundle.files.count; i++) {
        struct bundle_file *file = &dialogue->bundle.files.items[i];

        if (file->is_link) {
            buffer_printf(out, "link %s %s\n", file->name, buffer_text(&file->contents));
        } else {
            buffer_printf(out, "file %s %zu\n", file->name, file->contents.size);
            buffer_add(out, file->contents.bytes, file->contents.size);
        }
        if (!hear(dialogue, file->is_link ? NULL : progress))
            return false;
        if (!heard(dialogue, "stored"))
            return true;
    }
    buffer_add_text(out, "end\n");
    return hear(dialogue, NULL);
}

static bool place_recorder(struct dialogue *dialogue)
{
    struct buffer *out = &dialogue->ssh->link.unsent;
    struct error troubles = {{0}}, detail;
    bool is_uploaded = false, ok;

    buffer_printf(out, "%016" PRIx64, (uint64_t)dialogue->bundle.hash);
    for (size_t i = 0; i < dialogue->bundle.files.count; i++) {
        if (!dialogue->bundle.files.items[i].is_link)
            buffer_printf(out, " %s", dialogue->bundle.files.items[i].name);
    }
    buffer_add_text(out, "\n");
    for (ok = hear(dialogue, NULL); ok && !heard(dialogue, "ready ");) {
        if (heard(dialogue, "unfit "))
            error_append(&troubles, "%s%s", *troubles.message ? "; " : "",
                         heard(dialogue, "unfit "));
        else if (!heard(dialogue, "send"))
            return error_set(dialogue->err,
                             "%s has no place for the recorder, of %s (%s); make room, or set "
                             "XDG_CACHE_HOME there to a folder that has it",
                             dialogue->installation->host,
                             text_bytes((double)dialogue->bundle.size_bytes).text,
                             troubles.message);
        is_uploaded = true;
        ok = heard(dialogue, "send") ? upload(dialogue) : hear(dialogue, NULL);
    }
    if (!ok)
        return false;
    error_set(&detail, "%s %s", is_uploaded ? "Uploaded to" : "Already in",
              heard(dialogue, "ready "));
    error_append(&detail, *troubles.message ? " (not %s)." : "%s.", troubles.message);
    finish_step(dialogue, "start", &detail);
    return true;
}

bool install_and_connect(struct installation *installation, struct ssh *ssh, struct error *err)
{
    struct dialogue dialogue = {installation, ssh, .err = err};

    snprintf(dialogue.mark, sizeof dialogue.mark, "kymoprof-%016" PRIx64, file_random_id());
    installation->step = "ssh";

    bool ok = log_in(&dialogue) && check_system(&dialogue) && place_recorder(&dialogue);

    bundle_free(&dialogue.bundle);
    buffer_free(&dialogue.line);
    return ok;
}
