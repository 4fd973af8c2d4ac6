#include "collect/hooks.h"

#include "base/array.h"
#include "base/text.h"
#include "collect/preload_path.h"

#define PRELOADED_COLLECTORS                                                                       \
    (COLLECTOR_BIT(COLLECTOR_CPU) | COLLECTOR_BIT(COLLECTOR_PYTHON) | PRELOADED_TRACERS)

static const struct {
    const char *variable;
    const char *owner; /* that takes only one tool; NULL where the variable is a list */
    bool is_built;
    const char *headers;
} known_hooks[COLLECTOR_COUNT] = {
    [COLLECTOR_NVTX] = {"NVTX_INJECTION64_PATH", "NVTX", true},
    [COLLECTOR_CUDA] = {"CUDA_INJECTION64_PATH", "the driver", KYMOPROF_HAS_CUPTI,
                        "CUPTI's headers; install a CUDA toolkit or conda-forge's cuda-cupti-dev"},
    [COLLECTOR_OPENCL] = {"OPENCL_LAYERS", NULL, KYMOPROF_HAS_OPENCL,
                          "OpenCL's headers; install opencl-c-headers"},
};

const char *hook_variable(enum collector_id id)
{
    return known_hooks[id].variable;
}

static bool is_ours(const char *path, size_t size)
{
    const char *name = memrchr(path, '/', size);

    return name && text_starts_with(name, "/libkymoprof-");
}

/* Other libraries stay in a list. The agent of an outer recording does not. */
static void add_others(struct buffer *setting, const char *list, const char *separators,
                       bool are_before)
{
    for (size_t size; list && *list; list += size + (list[size] != '\0')) {
        size = strcspn(list, separators);
        if (size > 0 && !is_ours(list, size))
            buffer_printf(setting, are_before ? "%.*s:" : ":%.*s", (int)size, list);
    }
}

static bool names_another_tool(const char *variable)
{
    const char *other = getenv(variable);

    return other && *other && !is_ours(other, strlen(other));
}

static bool prepare(struct hooks *hooks, enum collector_id id, const char *agent)
{
    const char *variable = known_hooks[id].variable, *owner = known_hooks[id].owner;
    struct buffer *obstacle = &hooks->obstacles[id];

    if (!known_hooks[id].is_built)
        buffer_printf(obstacle, "kymoprof was built without %s, and build it again",
                      known_hooks[id].headers);
    else if (owner && names_another_tool(variable))
        buffer_printf(obstacle, "%s already names another tool, and %s serves only one; unset it",
                      variable, owner);
    else if (!owner && strchr(agent, ':'))
        buffer_printf(obstacle, "%s can't hold a path with a colon; move kymoprof to another",
                      variable);
    if (obstacle->size > 0)
        return false;
    buffer_printf(&hooks->settings[id], "%s=", variable);
    if (!owner)
        add_others(&hooks->settings[id], getenv(variable), ":", true);
    buffer_add_text(&hooks->settings[id], agent);
    return true;
}

static void prepare_32_bit_nvtx(struct hooks *hooks)
{
    struct buffer agent = {0};
    struct error err;

    if (!names_another_tool("NVTX_INJECTION32_PATH") &&
        own_library_path("i686/" AGENT_FILE_NAME, &agent, &err))
        buffer_printf(&hooks->nvtx_32_bit, "NVTX_INJECTION32_PATH=%s", buffer_text(&agent));
    buffer_free(&agent);
}

/* AddressSanitizer's library would otherwise end the program for not having been loaded first. */
static void prepare_sanitizer(struct hooks *hooks)
{
    const char *given = getenv("ASAN_OPTIONS");

    buffer_printf(&hooks->sanitizer, "ASAN_OPTIONS=verify_asan_link_order=0%s%s", given ? ":" : "",
                  given ? given : "");
}

static void add_preloaded(struct hooks *hooks, const char *name, unsigned collectors)
{
    struct buffer own = {0}, library = {0}, folder = {0}, entry = {0};
    struct error err;

    buffer_printf(&own, KYMOPROF_PROCESSOR "/%s", name);

    bool ok = collectors && own_library_path(buffer_text(&own), &library, &err) &&
              own_library_path(NULL, &folder, &err) &&
              preload_path_add(&entry, buffer_text(&folder), &err);

    if (ok)
        buffer_printf(&hooks->preload, "%s%s/$PLATFORM/%s",
                      hooks->preload.size > 0 ? ":" : "LD_PRELOAD=", buffer_text(&entry), name);
    for (enum collector_id id = 0; !ok && id < COLLECTOR_COUNT; id++) {
        if (collectors & COLLECTOR_BIT(id))
            buffer_add_text(&hooks->obstacles[id], err.message);
    }
    buffer_free(&own);
    buffer_free(&library);
    buffer_free(&folder);
    buffer_free(&entry);
}

/* Ours come first, so that they stand in front of an allocator that the user preloads. */
static bool prepare_preload(struct hooks *hooks, unsigned collectors)
{
    add_preloaded(hooks, collectors & PRELOADED_TRACERS ? TRACER_FILE_NAME : SAMPLER_FILE_NAME,
                  collectors & PRELOADED_COLLECTORS);
    add_preloaded(hooks, MPI_AGENT_FILE_NAME, collectors & COLLECTOR_BIT(COLLECTOR_MPI));
    if (hooks->preload.size == 0)
        return false;
    add_others(&hooks->preload, getenv("LD_PRELOAD"), ": ", false);
    prepare_sanitizer(hooks);
    return true;
}

bool hooks_prepare(struct hooks *hooks, unsigned collectors)
{
    struct buffer agent = {0};
    struct error err;
    bool has_agent = own_library_path(AGENT_FILE_NAME, &agent, &err), any = false;

    for (enum collector_id id = 0; id < COLLECTOR_COUNT; id++) {
        if (!known_hooks[id].variable || !(collectors & COLLECTOR_BIT(id)))
            continue;
        if (has_agent)
            any |= prepare(hooks, id, buffer_text(&agent));
        else
            buffer_add_text(&hooks->obstacles[id], err.message);
    }
    if (hooks->settings[COLLECTOR_NVTX].size > 0)
        prepare_32_bit_nvtx(hooks);
    any |= prepare_preload(hooks, collectors);
    buffer_free(&agent);
    return any;
}

static bool put_in_environment(struct buffer *setting)
{
    return setting->size == 0 || putenv((char *)buffer_text(setting)) == 0;
}

bool hooks_put_in_environment(struct hooks *hooks)
{
    for (int id = 0; id < COLLECTOR_COUNT; id++) {
        if (!put_in_environment(&hooks->settings[id]))
            return false;
    }
    return put_in_environment(&hooks->nvtx_32_bit) && put_in_environment(&hooks->preload) &&
           put_in_environment(&hooks->sanitizer);
}
