/* The options of `record`. */
#ifndef KYMOPROF_COMMAND_RECORD_OPTIONS_H
#define KYMOPROF_COMMAND_RECORD_OPTIONS_H

#include "base/words.h"
#include "command/command.h"
#include "record/options.h"

bool record_options_read(struct arguments *arguments, struct record_options *options,
                         struct error *err);
/* Adds our options and operands to `words`, except the space-separated options in `withheld`. */
void record_options_pass_on(struct arguments *arguments, const char *withheld, struct words *words);

#endif
