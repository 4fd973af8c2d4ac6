#include "collectors/common/device/describe.h"
#include "os/file.h"
#include "os/library.h"

#define LOADER_HAS_NO_LAYERS                                                                       \
    "Its OpenCL loader takes no layers; put ocl-icd 2.3 or later (ocl-icd-libopencl1) first in "   \
    "LD_LIBRARY_PATH."

extern const struct tool_variable opencl_variable;

static const struct device_api_facts facts = {
    .first_api = API_OPENCL,
    .api_names = {"opencl"},
    .uuid_prefix = "",
    .cure_for_library = LOADER_HAS_NO_LAYERS,
};

/* Python's wheels carry a loader of their own, with a hash in its name. */
static bool is_library(const char *name)
{
    return text_starts_with(name, "libOpenCL.so") || text_starts_with(name, "libOpenCL-");
}

/* Lists the drivers as OpenCL's loaders do: a variable may name them, or their folder. */
static void list_opencl_drivers(struct buffer *names, struct path_list *list)
{
    const char *files = getenv("OCL_ICD_FILENAMES"), *vendors = getenv("OCL_ICD_VENDORS");
    const char *folder = vendors && *vendors ? vendors : getenv("OPENCL_VENDOR_PATH");
    struct error ignored;

    if (files && *files)
        buffer_add_text(names, files);
    else if (vendors && *vendors && !file_is_folder(vendors))
        buffer_add_text(names, vendors);
    else
        path_list_add_folder(list, folder && *folder ? folder : "/etc/OpenCL/vendors", ".icd",
                             &ignored);
    for (size_t i = 0; i < list->paths.count; i++)
        buffer_printf(names, "%s%s", i ? ", " : "", text_base_name(list->paths.items[i]));
}

/* If the machine has no OpenCL driver, returns a sentence that says so. Otherwise returns NULL. */
static const char *opencl_absence(void)
{
    struct buffer names = {0};
    struct path_list files = {0};

    list_opencl_drivers(&names, &files);

    bool is_there = names.size > 0;

    buffer_free(&names);
    path_list_free(&files);
    return is_there
               ? NULL
               : "There is no OpenCL driver; install the GPU's, or pocl-opencl-icd for the CPU.";
}

static bool open_opencl(struct collector_run *run, struct coverage *refusal)
{
    struct device_collector *state = run->state;

    (void)refusal;
    state->api = &facts;
    state->absence = opencl_absence();
    return true;
}

static void check_opencl_driver(struct coverage *result, const char *file)
{
    struct buffer library = {0}, path = {0};

    file_read_whole(file, &library);
    library.size = strcspn(buffer_text(&library), "\r\n");
    if (!library_find(buffer_text(&library), &path))
        coverage_note(result, COVERAGE_PARTIAL,
                      "But the library that %s names was not found; install that driver again.",
                      file);
    buffer_free(&library);
    buffer_free(&path);
}

static void describe_installation(struct coverage *result)
{
    struct buffer drivers = {0}, path = {0}, loader = {0};
    struct path_list files = {0};

    list_opencl_drivers(&drivers, &files);
    if (drivers.size == 0)
        coverage_note(result, COVERAGE_UNAVAILABLE, "%s", opencl_absence());
    else if (!library_find("libOpenCL.so.1", &path) ||
             !file_read_whole(buffer_text(&path), &loader))
        coverage_note(result, COVERAGE_UNAVAILABLE,
                      "There is no OpenCL loader; install ocl-icd-libopencl1.");
    else if (!memmem(loader.bytes, loader.size, "OPENCL_LAYERS", strlen("OPENCL_LAYERS")))
        coverage_note(result, COVERAGE_UNAVAILABLE, "Programs get %s. " LOADER_HAS_NO_LAYERS,
                      buffer_text(&path));
    else
        coverage_note(result, COVERAGE_COLLECTED, "%s takes layers; the drivers are %s.",
                      buffer_text(&path), buffer_text(&drivers));
    for (size_t i = 0; result->status != COVERAGE_UNAVAILABLE && i < files.paths.count; i++)
        check_opencl_driver(result, files.paths.items[i]);
    path_list_free(&files);
    buffer_free(&drivers);
    buffer_free(&path);
    buffer_free(&loader);
}

static void examine(struct examination *exam)
{
    if (examination_has_agent(exam))
        describe_installation(&exam->result);
    examination_conclude(exam, "opencl");
}

const struct collector opencl_collector = {
    .name = "opencl",
    .entry = {.library = AGENT_FILE_NAME,
              .variable = &opencl_variable,
              .title = "OpenCL",
              .missing_headers =
                  KYMOPROF_HAS_OPENCL ? NULL : "OpenCL's headers; install opencl-c-headers"},
    .evidence = {.is_library = is_library, .needs_variable_in_library = true},
    .reader = &device_reader,
    .losses = device_losses,
    .state_bytes = sizeof(struct device_collector),
    .open = open_opencl,
    .describe = device_describe,
    .describe_process = device_describe_process,
    .count_events = device_count_kernels,
    .examine = examine,
};
