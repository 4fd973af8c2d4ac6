#include "inject/plan.h"

const struct preload_rule mpi_preload = {
    .library = "libmpi",
    /* Under a launcher, a program such as Python may load MPI later. */
    .may_load_later = environment_is_rank,
    .file_name = OWN_FILE_NAME(mpi),
};
