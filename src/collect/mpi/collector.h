#ifndef KYMOPROF_COLLECT_MPI_COLLECTOR_H
#define KYMOPROF_COLLECT_MPI_COLLECTOR_H

#include "collect/collector.h"

extern const struct collector mpi_collector;

#endif
