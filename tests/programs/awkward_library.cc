// Marks ranges while it is being loaded, throws, and walks its own stack.
#include <execinfo.h>

#include <stdexcept>
#include <string>

#include <nvtx3/nvToolsExt.h>

#include "work.h"

namespace
{

__attribute__((constructor)) void mark_loading()
{
    nvtxRangePushA("loading");
    nvtxRangePop();
}

KEEP void fail_at(int depth)
{
    std::string name(100, 'x');

    if (depth == 0)
        throw std::runtime_error(name);
    fail_at(depth - 1);
}

} // namespace

// Returns the number of rounds in which the exception or the backtrace was wrong.
extern "C" long work()
{
    void *frames[64];
    long wrong = 0;
    int depth = backtrace(frames, 64);

    for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;) {
        try {
            fail_at(5);
            wrong++;
        } catch (const std::runtime_error &error) {
            wrong += std::string(error.what()).size() != 100;
        }
        wrong += depth < 3 || backtrace(frames, 64) != depth;
    }
    return wrong;
}
