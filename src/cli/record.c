#include "collectors/all.h"
#include "command/record/command.h"

static void add_names(struct buffer *out, const char *heading, unsigned collectors)
{
    buffer_add_text(out, heading);
    for (int id = 0; collector_name(id); id++) {
        if (collectors & COLLECTOR_BIT(id))
            buffer_printf(out, " %s", collector_name(id));
    }
}

static void add_collectors(struct buffer *out)
{
    add_names(out, "\nCollectors:\n  by default ", collectors_with(BY_DEFAULT));
    add_names(out, "\n  with -t    ", ~collectors_with(BY_DEFAULT));
    buffer_add_text(out, "\n");
}

const struct command record_command = {
    .name = "record",
    .operands = "[--] PROGRAM [ARGS]",
    .summary = "Run a program, or attach to one, and write a report",
    .options = record_option_table,
    .examples =
        "  kymoprof record -- sqlite3 big.db 'SELECT count(*) FROM orders'\n"
        "  kymoprof record -o build -- make -j8\n"
        "  kymoprof record -t cpu,python,heap,wait -- python3 load.py\n"
        "  kymoprof record -y 60 -d 10 -- python3 train.py\n"
        "  kymoprof record --capture-range cudaProfilerApi --require cuda,power -- ./solver\n"
        "  kymoprof record --kernel-metrics full -k gemm --launch-count 3 -- ./solver\n"
        "  kymoprof record -p 4242 -d 30\n"
        "  kymoprof record --ssh me@server -t heap -- ./app\n"
        "  srun -N2 -n4 kymoprof record -o job -- ./solver\n"
        "  kymoprof record --launcher 'mpirun -n 4' --keep-last 10m -o job.kymo -- ./solver\n",
    .add_more_help = add_collectors,
    .runs_a_program = true,
    .run = record_run,
};
