// Every form of new and delete. It is built as a program, and as a library for a C program to load.
#include <cstdint>
#include <cstdio>
#include <new>
#include <vector>

#include "work.h"

namespace
{

struct alignas(128) Wide {
    char bytes[256];
};

struct Plain {
    char bytes[40];
};

void *volatile last;

template <typename Type> __attribute__((always_inline)) inline Type *kept(Type *block)
{
    last = block;
    return block;
}

} // namespace

extern "C" {

KEEP static void use_every_form()
{
    delete kept(new Plain);
    delete[] kept(new Plain[3]);
    delete kept(new (std::nothrow) Plain);
    delete[] kept(new (std::nothrow) Plain[3]);
    delete kept(new Wide);
    delete[] kept(new Wide[2]);
    delete kept(new (std::nothrow) Wide);
    ::operator delete(kept(::operator new(8)), std::nothrow);
    kept(new Wide);
}

KEEP static void fill_vector()
{
    std::vector<char> bytes(12345);

    kept(bytes.data());
}

KEEP static void after_exception()
{
    kept(new Plain);
}

void allocate()
{
    volatile std::size_t too_much = PTRDIFF_MAX / 2;

    use_every_form();
    fill_vector();
    std::set_new_handler([] {
        std::puts("handler");
        std::set_new_handler(nullptr);
    });
    try {
        kept(new char[too_much]);
    } catch (const std::bad_alloc &) {
        std::puts("caught");
    }
    after_exception();
}
}

int main()
{
    allocate();
    return 0;
}
