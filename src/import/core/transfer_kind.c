#include "import/core/transfer_kind.h"

#include "base/array.h"
#include "report/format/schema.h"

/* In these words, A is a CUDA array, which is on the device, and M is the host's plain memory. */
static const struct {
    const char *word, *kind;
} words[] = {
    {"HtoD", "h2d"},
    {"DtoH", "d2h"},
    {"DtoD", "d2d"},
    {"HtoH", "h2h"},
    {"PtoP", "p2p"},
    {"H2D", "h2d"},
    {"D2H", "d2h"},
    {"D2D", "d2d"},
    {"H2H", "h2h"},
    {"P2P", "p2p"},
    {"HtoA", "h2d"},
    {"AtoH", "d2h"},
    {"AtoA", "d2d"},
    {"AtoD", "d2d"},
    {"DtoA", "d2d"},
    {"HostToDevice", "h2d"},
    {"DeviceToHost", "d2h"},
    {"DeviceToDevice", "d2d"},
    {"M2D", "h2d"},
    {"D2M", "d2h"},
    {"M2H", "h2h"},
    {"H2M", "h2h"},
    {"M2M", "h2h"},
    {"emset", "set"},
    {"MEMSET", "set"},
    {"FillBuffer", "set"},
    {"HOST_TO_DEVICE", "h2d"},
    {"DEVICE_TO_HOST", "d2h"},
    {"DEVICE_TO_DEVICE", "d2d"},
};

const char *transfer_kind_in(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (slice_contains(name, words[i].word))
            return words[i].kind;
    }
    return "other";
}

const char *transfer_kind_numbered(int64_t number)
{
    /* Nsight Systems adds the last three kinds, for unified memory. */
    static const char *const kinds[] = {"other", "h2d", "d2h", "h2d", "d2h", "d2d", "d2d",
                                        "d2d",   "d2d", "h2h", "p2p", "h2d", "d2h", "d2d"};

    return kinds[(uint64_t)number < COUNT_OF(kinds) ? number : 0];
}

const char *host_memory_in(struct slice text)
{
    /* Omits the first letter, to match both our "pageable" and other tools' "Pageable". */
    return slice_contains(text, "ageable") ? MEMORY_PAGEABLE
           : slice_contains(text, "inned") ? MEMORY_PINNED
                                           : NULL;
}
