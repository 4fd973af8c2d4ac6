#include "collectors/power/nvml.h"

#include "os/clock.h"
#include "os/file.h"
#include "os/library.h"
#include "record/hooks.h"

bool nvml_helper_start(struct nvml_helper *helper, struct coverage *problems)
{
    struct buffer path = {0};
    struct error err;

    *helper = (struct nvml_helper){.fd = -1};
    if (library_find(NVML_LIBRARY, &path)) {
        path.size = 0;
        if (!KYMOPROF_HAS_NVML)
            coverage_note(problems, COVERAGE_PARTIAL,
                          "kymoprof was built without NVML's header; install a CUDA toolkit or "
                          "conda-forge's cuda-nvml-dev, and build it again.");
        else if (!own_library_path(helper_file_name, &path, &err) ||
                 !(helper_spawn(helper, buffer_text(&path)) ||
                   error_from_errno(&err, "Cannot start %s", buffer_text(&path))))
            coverage_note(problems, COVERAGE_PARTIAL, "%s.", err.message);
    }
    buffer_free(&path);
    helper->asked_ns = helper->fd >= 0 ? clock_monotonic_ns() : 0;
    return helper->fd >= 0;
}

void nvml_helper_ask(struct nvml_helper *helper)
{
    if (helper->fd < 0 || helper->asked_ns)
        return;
    helper->asked_ns = clock_monotonic_ns();
    helper_prompt(helper);
}

enum nvml_news nvml_helper_next(struct nvml_helper *helper, int64_t deadline_ns,
                                struct sensor_message *message)
{
    int64_t wait_ms = (deadline_ns - clock_monotonic_ns() + NS_PER_MS - 1) / NS_PER_MS;

    if (helper->fd < 0 || !file_await(helper->fd, (int)MAX(wait_ms, 0)))
        return NVML_SILENT;
    if (file_read_some(helper->fd, message, sizeof *message) != sizeof *message ||
        message->device >= MAX_NVML_DEVICES) {
        nvml_helper_end(helper);
        return NVML_DIED;
    }
    message->uuid[sizeof message->uuid - 1] = message->text[sizeof message->text - 1] =
        message->pci_address[sizeof message->pci_address - 1] = '\0';
    return NVML_SPOKE;
}

void nvml_helper_end(struct nvml_helper *helper)
{
    if (helper->fd < 0)
        return;
    file_close(helper->fd);
    helper_kill(helper);
    *helper = (struct nvml_helper){.fd = -1};
}
