/* Numbers in text. Each function returns false unless the whole slice is such a number. */
#ifndef KYMOPROF_BASE_DECIMAL_H
#define KYMOPROF_BASE_DECIMAL_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/slice.h"

/*
 * Parses a number and multiplies it by 10^scale, rounding halves away from zero. No double is used,
 * as microseconds since 1970 with three decimals don't fit in a double.
 */
bool decimal_scaled(struct slice text, int scale, int64_t *value);
/* Parses digits with an optional minus. Values of 2^63 or more, such as ids, wrap to negative. */
bool decimal_integer(struct slice text, int64_t *value);
/* Accepts only finite numbers. */
bool decimal_real(struct slice text, double *value);
/* The prefix 0x is optional. */
bool hexadecimal_integer(struct slice text, uint64_t *value);

/* Writes what decimal_scaled reads, for a scale of 0 to 18. Trailing zeros are left out. */
void decimal_add(struct buffer *out, int64_t value, int scale);

#endif
