#include "command/manual/manual.h"
#include "command/reading.h"

enum product { PRODUCT_MAN, PRODUCT_BASH, PRODUCT_ZSH };

static const char *product_name_at(int index)
{
    static const char *const names[] = {
        [PRODUCT_MAN] = "man", [PRODUCT_BASH] = "bash", [PRODUCT_ZSH] = "zsh", NULL};

    return names[index];
}

static int run(struct arguments *arguments)
{
    struct buffer text = {0};
    struct error err;
    int product = choose_name(arguments->operands[0], product_name_at, "kind of file", &err);
    bool ok = true;

    if (product < 0)
        return usage_error(arguments, &err);
    if (product == PRODUCT_MAN)
        ok = man_page_add(&text, all_commands, &err);
    else if (product == PRODUCT_BASH)
        bash_completion_add(&text, all_commands);
    else
        zsh_completion_add(&text, all_commands);
    ok = ok && (!text.failed || error_no_memory(&err));
    if (ok)
        fwrite(text.bytes, 1, text.size, stdout);
    buffer_free(&text);
    return conclude(ok, &err);
}

const struct command generate_command = {
    .name = "generate",
    .operands = "man|bash|zsh",
    .summary = "Print the man page, or a shell's completion",
    .options = (const struct option[]){{0}},
    .examples = "  kymoprof generate man | man -l -\n"
                "  source <(kymoprof generate bash)\n",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
