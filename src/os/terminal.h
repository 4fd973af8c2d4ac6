#ifndef KYMOPROF_OS_TERMINAL_H
#define KYMOPROF_OS_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TERMINAL_OUTPUT = 1, TERMINAL_ERRORS = 2 };

struct terminal_size {
    size_t rows, columns; /* 0 for anything but a terminal */
};

struct terminal_size terminal_size(int fd);
/* How many columns a printable character takes, whatever the user's locale. */
size_t terminal_character_width(uint32_t code_point);

/* Opens a non-blocking descriptor for the terminal of standard error, or returns -1. */
int terminal_open_for_status(void);
/* False while we are in the background, or while a program such as an editor reads single keys. */
bool terminal_is_plain(int fd);

#endif
