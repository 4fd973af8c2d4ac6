#include <errno.h>

#include "command/reading.h"
#include "os/desktop.h"
#include "serve/server.h"

static void announce(const struct server_address *server, bool opens_browser)
{
    const char *browser = opens_browser ? desktop_browser() : NULL;
    struct buffer tunnel = {0};

    puts(server->url);
    fflush(stdout);
    if (desktop_add_tunnel_command(&tunnel, server->port))
        say("to open that address on your own machine, first run there: %s", buffer_text(&tunnel));
    if (browser && !desktop_open(browser, server->single_use_url))
        say("cannot start %s: %s; open the address yourself", browser, strerror(errno));
    say("serving until Ctrl-C");
    buffer_free(&tunnel);
}

static bool open_served(struct served_report *served, const char *operand, struct buffer *scratch,
                        struct error *err)
{
    struct filter filter = FILTER_ALL;

    served->path = complete_report_path(operand, scratch);
    served->report = open_report(served->path, NULL, err);
    print_warnings(served->report);
    filter.ranks = served->ranks;
    return served->report && filter_check(&filter, served->report, err);
}

static int run(struct arguments *arguments)
{
    struct served_report current = {0}, baseline = {0};
    struct buffer paths[2] = {{0}};
    struct error err;
    int64_t port = 0;

    if (!argument_integer(arguments, "port", 0, UINT16_MAX, &port, &err) ||
        !read_ranks(arguments, &current.ranks, &err))
        return usage_error(arguments, &err);
    baseline.ranks = current.ranks;

    bool is_open =
        (arguments->operand_count == 1 ||
         open_served(&baseline, arguments->operands[0], &paths[0], &err)) &&
        open_served(&current, arguments->operands[arguments->operand_count - 1], &paths[1], &err);

    desktop_hold_interrupts();

    const struct server_address *server =
        is_open ? server_start(current, baseline, (int)port, &err) : NULL;

    if (server) {
        announce(server, !argument_text(arguments, "no-browser"));
        desktop_wait_for_interrupt();
        _Exit(EXIT_OK); /* exit() would clean up while the server's threads still run */
    }
    report_close(current.report);
    report_close(baseline.report);
    buffer_free(&paths[0]);
    buffer_free(&paths[1]);
    return conclude(false, &err);
}

const struct command view_command = {
    .name = "view",
    .operands = "[BEFORE] PATH",
    .summary = "Show a report in the browser, or compare two",
    .options =
        (const struct option[]){
            {0, "no-browser", NULL, "only print the address"},
            {0, "port", "PORT", "the port on 127.0.0.1; by default a free one"},
            RANK_OPTION,
            {0},
        },
    .examples = "  kymoprof view run.kymo\n"
                "  kymoprof view before.kymo after.kymo\n"
                "  kymoprof view --no-browser --port 8600 trace.json.gz\n",
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
