/* Empty, because our dlfcn.h has everything that the stand-ins need from this header. */
