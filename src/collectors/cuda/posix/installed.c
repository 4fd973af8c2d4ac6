#include "collectors/cuda/installed.h"

#include <unistd.h>

#include "collectors/cuda/cupti_releases.h"
#include "collectors/cuda/cupti_search.h"
#include "os/file.h"
#include "os/library.h"

const char *cuda_absence(void)
{
    struct buffer path = {0};
    /* /dev/dxg is the GPU's device file under WSL. */
    bool is_there = access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
                    library_find(CUDA_DRIVER, &path);

    buffer_free(&path);
    return is_there ? NULL : CUDA_DRIVER_IS_MISSING;
}

static void add_real_path(struct coverage *result, const char *path)
{
    char *real = file_real_path(path);

    coverage_note(result, COVERAGE_COLLECTED, "Found %s.", real ? real : path);
    free(real);
}

void cuda_describe_driver(struct coverage *result)
{
    struct buffer path = {0};

    if (!library_find(CUDA_DRIVER, &path)) {
        coverage_note(result, COVERAGE_UNAVAILABLE, CUDA_DRIVER_IS_MISSING);
    } else {
        add_real_path(result, buffer_text(&path));
        if (access("/dev/nvidiactl", R_OK | W_OK) != 0 && access("/dev/dxg", F_OK) != 0)
            coverage_note(
                result, COVERAGE_PARTIAL,
                "But /dev/nvidiactl is absent or closed to you; check `nvidia-smi`, or ask "
                "the scheduler for a GPU.");
    }
    buffer_free(&path);
}

static bool find_file(void *path, const char *name)
{
    return library_find(name, path);
}

/* Python's wheels leave the release out of the file's name. We then assume the oldest release. */
static void describe_release(struct coverage *result, const char *path)
{
    char *real = file_real_path(path), *rest = real ? strstr(real, "libcupti.so.") : NULL;
    long numbers[3] = {0};

    rest = rest ? rest + strlen("libcupti.so") : NULL;
    for (size_t i = 0; rest && *rest == '.' && i < COUNT_OF(numbers); i++) {
        long number = strtol(rest + 1, &rest, 10);

        numbers[i] = MIN(MAX(number, 0), 9999);
    }
    free(real);

    uint32_t release = cupti_release_of_file(numbers[0], numbers[1], numbers[2]);

    if (release == CUPTI_13_0)
        coverage_note(result, COVERAGE_PARTIAL, CUPTI_IS_FRAGILE);
    if (*cupti_faults_in_long_traces(release))
        coverage_note(result, COVERAGE_COLLECTED, "%s", cupti_faults_in_long_traces(release));
}

void cuda_describe_cupti(struct coverage *result)
{
    const char *chosen = getenv(CUPTI_VARIABLE);
    struct buffer path = {0};
    bool is_chosen = chosen && *chosen, is_found = is_chosen && library_find(chosen, &path);

    for (int major = NEWEST_CUPTI; !is_chosen && !is_found && major >= OLDEST_CUPTI; major--)
        is_found = cupti_search(major, find_file, &path);
    if (is_found) {
        add_real_path(result, buffer_text(&path));
        describe_release(result, buffer_text(&path));
    } else if (is_chosen) {
        coverage_note(result, COVERAGE_UNAVAILABLE, "There is no %s; correct " CUPTI_VARIABLE ".",
                      chosen);
    } else {
        coverage_note(result, COVERAGE_PARTIAL, CUPTI_IS_MISSING);
    }
    coverage_note(result, COVERAGE_COLLECTED,
                  "A program that brings its own, as PyTorch does, uses that.");
    buffer_free(&path);
}
