/*
 * Distributions compress their debug information. libdw would inflate all of it with zlib, which
 * takes three times as long as inflating what names need with libdeflate.
 */
#ifndef KYMOPROF_SYMBOLS_INFLATE_H
#define KYMOPROF_SYMBOLS_INFLATE_H

#include "symbols/image.h"

/*
 * Makes an image that has only the sections for files, lines and functions, uncompressed. Returns
 * false if the caller should read `image` itself instead. `plain` must be closed either way.
 */
bool image_open_inflated(struct image *plain, const struct image *image);

#endif
