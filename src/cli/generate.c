#include "command/manual/manual.h"

static const struct {
    const char *name;
    void (*add)(struct buffer *out, const struct command *const *commands);
} products[] = {
    {"man", man_page_add}, {"bash", bash_completion_add}, {"zsh", zsh_completion_add}, {0}};

static const char *product_name_at(int index)
{
    return products[index].name;
}

static int run(struct arguments *arguments)
{
    struct buffer text = {0};
    struct error err;
    int product = choose_name(arguments->operands[0], product_name_at, "kind of file", &err);

    if (product < 0)
        return usage_error(arguments, &err);
    products[product].add(&text, all_commands);

    bool ok = !text.failed || error_no_memory(&err);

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
