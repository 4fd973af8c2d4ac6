/* The man page and the shells' completions, generated from the commands' descriptors. */
#ifndef KYMOPROF_COMMAND_MANUAL_MANUAL_H
#define KYMOPROF_COMMAND_MANUAL_MANUAL_H

#include "command/command.h"

/* `commands` ends with NULL. */
void man_page_add(struct buffer *out, const struct command *const *commands);
void bash_completion_add(struct buffer *out, const struct command *const *commands);
void zsh_completion_add(struct buffer *out, const struct command *const *commands);

#endif
