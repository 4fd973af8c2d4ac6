/* Helpers for the fuzz targets that import a file. */
#ifndef KYMOPROF_TESTS_FUZZ_IMPORTING_H
#define KYMOPROF_TESTS_FUZZ_IMPORTING_H

#include "fuzz.h"
#include "import/formats.h"

enum { LARGE_HEAD_BYTES = 8192 };

/*
 * Imports the input, and checks that the whole report is readable. That must also hold for a faulty
 * file, because a folder's import keeps such a file's events.
 */
void import_and_check(struct input *input);
/*
 * Imports the input only if it has one of the NULL-terminated `formats`. Other fuzz targets cover
 * the rest.
 */
void fuzz_formats(const struct import_format *const *formats, const uint8_t *bytes, size_t size);

#endif
