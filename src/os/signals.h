/* Signals, for a loop that waits for descriptors. */
#ifndef KYMOPROF_OS_SIGNALS_H
#define KYMOPROF_OS_SIGNALS_H

/*
 * Catches those in the list, which ends with 0, unless they are ignored. Returns a descriptor that
 * has a byte to read for each that comes; or -1. Call it once.
 */
int signals_catch(const int *numbers);
/* The next one that came, or 0. */
int signals_take(int fd);

#endif
