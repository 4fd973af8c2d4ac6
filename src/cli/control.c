#include "base/text.h"
#include "command/command.h"
#include "remote/orders.h"

static const char *order_name_at(int index)
{
    static const char *const names[] = {"start", "stop", NULL};

    return names[index];
}

static int run(struct arguments *arguments)
{
    struct error err;
    int64_t pid;
    int choice = -1;

    if (!text_to_integer(arguments->operands[0], &pid) || pid < 1 || pid > INT32_MAX)
        error_set(&err, "control takes the pid of a recording, not '%s'", arguments->operands[0]);
    else
        choice = choose_name(arguments->operands[1], order_name_at, "order", &err);
    if (choice < 0)
        return usage_error(arguments, &err);
    return conclude(orders_give((int)pid, choice == 0 ? ORDER_START : ORDER_STOP, &err), &err);
}

const struct command control_command = {
    .name = "control",
    .operands = "PID start|stop",
    .summary = "Open or close the window of a running recording",
    .options = (const struct option[]){{0}},
    .examples = "  kymoprof record --paused -- ./server &\n"
                "  kymoprof control $! start; sleep 30; kymoprof control $! stop\n",
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
