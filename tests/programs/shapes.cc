// C++ names, and a stack that exceptions pass through.
#include <stdexcept>

#include "work.h"

namespace geometry
{
template <typename Number> struct Mesh {
    KEEP void refine(Number, const char *)
    {
        spin_for(0.1);
        throw std::runtime_error("too fine");
    }
};
} // namespace geometry

int main()
{
    try {
        geometry::Mesh<double>().refine(1, "all");
    } catch (const std::runtime_error &) {
        return 0;
    }
    return 1;
}
