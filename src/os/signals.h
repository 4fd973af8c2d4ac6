/* Delivers signals through a pipe, so that a poll loop can wait for them. */
#ifndef KYMOPROF_OS_SIGNALS_H
#define KYMOPROF_OS_SIGNALS_H

#include "os/file.h"

/*
 * Catches the signals in `numbers`, which ends with 0, except any that are ignored. Returns a
 * descriptor that has a byte to read for each signal caught, or -1. Call it only once.
 */
int signals_catch(const int *numbers);

/* Returns the next signal that was caught, or 0. */
static inline int signals_take(int fd)
{
    unsigned char byte;

    return file_read_some(fd, &byte, 1) == 1 ? byte : 0;
}

#endif
