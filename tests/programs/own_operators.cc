// A library with a new and delete of its own, whose blocks libc's free would refuse.
#include <cstdio>
#include <cstdlib>

namespace
{

constexpr std::size_t header_bytes = 16;
int calls;
int *volatile last;

} // namespace

__attribute__((noinline)) void *operator new(std::size_t size)
{
    calls++;
    char *block = static_cast<char *>(std::malloc(size + header_bytes));

    return block + header_bytes;
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
    calls++;
    std::free(static_cast<char *>(block) - header_bytes);
}

void operator delete(void *block, std::size_t) noexcept
{
    operator delete(block);
}

extern "C" void allocate()
{
    delete (last = new int);
    std::printf("%d calls\n", calls);
}
