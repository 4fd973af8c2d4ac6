/* Turns frames that are given as text into the report's locations and stacks. */
#ifndef KYMOPROF_IMPORT_CORE_FRAMES_H
#define KYMOPROF_IMPORT_CORE_FRAMES_H

#include "import/core/importer.h"

struct imported_frame {
    uint32_t function, file; /* name ids */
    uint32_t module, line;
    uint32_t inlined; /* whether it is inlined into the next frame outwards */
};

struct frame_builder *frame_builder_create(void);
void frame_builder_free(struct frame_builder *builder);

/* Makes a frame. `function` may be mangled, and either text may be empty if it is unknown. */
struct imported_frame import_frame_named(struct importer *importer, struct slice function,
                                         struct slice path);
uint32_t import_module(struct importer *importer, struct slice path);
/* Adds a module that import_module then finds by `name`. A NUL must follow `name`. */
void import_define_module(struct importer *importer, struct slice name, const char *path,
                          const char *build_id);

/* Add frames innermost first. import_take_stack then returns their stack, or 0 for no frames. */
void import_add_frame(struct importer *importer, struct imported_frame frame);
uint32_t import_take_stack(struct importer *importer);
/* Returns `stack` extended by the added frames, which are one function and its inlined calls. */
uint32_t import_take_call(struct importer *importer, uint32_t stack);

/* Starts a row of samples. The caller completes it and calls import_add_row. */
int64_t *import_sample_row(struct importer *importer, uint32_t thread, int64_t time_ns,
                           uint32_t kind, uint32_t stack);

#endif
