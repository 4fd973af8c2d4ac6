/* The remote side of `record --ssh` and `doctor --ssh`. */
#include <sys/socket.h>

#include "collectors/all.h"
#include "command/record/closing.h"
#include "command/record/news.h"
#include "command/record/places.h"
#include "record/log.h"
#include "record/supervise/doctor.h"

static void send_check(void *ends, const char *check, const struct coverage *result)
{
    struct check_news news = {.result = *result};

    snprintf(news.check, sizeof news.check, "%s", check);
    send(((const struct forwarder_ends *)ends)->news_fd, &news, sizeof news, MSG_NOSIGNAL);
}

static void send_progress(void *ends, const struct recorder_status *status)
{
    if (status)
        send(((const struct forwarder_ends *)ends)->news_fd, status, PROGRESS_NEWS_BYTES,
             MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int record_for_client(struct arguments *arguments, struct forwarder_ends ends)
{
    struct job job = job_from_environment();
    struct record_options options;
    struct output output = {ends.report_fd, (char[]){"the report"}};
    struct supervision supervision = {
        .options = &options,
        .job = &job,
        .output = &output,
        .delivery.is_connection = true,
        .display = {send_progress, &ends, ends.news_fd, .is_lifeline = true},
    };
    struct error err;
    int code;

    if (argument_text(arguments, "log"))
        log_open_descriptor(ends.log_fd);
    if (!record_options_read(arguments, &options, &err))
        return closing_fail(&err);
    if (!supervise_program(arguments, &supervision, &code))
        return code;

    struct outcome_news news = {.recorder_wait_status = supervision.recorder_wait_status,
                                .is_abandoned = supervision.abandoned};

    memcpy(&news.status, &supervision.status, sizeof news.status);
    send(ends.news_fd, &news, sizeof news, MSG_NOSIGNAL);
    return closing_end_as(supervision.target_wait_status);
}

static int run_for_client(char **words, const struct forwarder_ends *ends)
{
    struct arguments arguments;
    struct error err;

    if (strcmp(words[0], record_syntax.name) != 0) {
        doctor_examine(&all_collectors, send_check, (void *)ends);
        return EXIT_OK;
    }

    /* The parser rearranges its words, so it gets a copy. The caller frees the originals. */
    ARRAY(char *) copy = {0};
    size_t count = 0;

    while (words[count++])
        continue;
    if (!ARRAY_RESERVE(&copy, count))
        return EXIT_OUR_FAILURE;
    memcpy(copy.items, words, count * sizeof *words);

    int code = arguments_parse(&arguments, &record_syntax, copy.items + 1, &err)
                   ? record_for_client(&arguments, *ends)
                   : closing_fail(&err);

    arguments_free(&arguments);
    free(copy.items);
    return code;
}

int run_forwarder(void)
{
    struct error err;
    int code = forwarder_serve(run_for_client, &err);

    return code < 0 ? closing_fail(&err) : code;
}
