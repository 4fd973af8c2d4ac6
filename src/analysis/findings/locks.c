/* The finding `lock-contention`, for the process of the thread that loses the most time. */
#include "analysis/cpu/locks.h"

#include "analysis/findings/diagnosis.h"

#define NAME "lock-contention"
#define TITLE "Threads contend for a lock"

static const struct finding_kind contended = {
    NAME, TITLE, "the run",
    "Change the code that holds the lock, and not the code that waits: do less while it is held, split it, or give each thread data of its own.",
    "locks"};
static const struct finding_kind interpreted = {
    NAME, TITLE, "the run",
    "Only one thread runs Python at a time. Move the work of the busy threads into processes.",
    "locks"};

struct process_loss {
    struct lock_place *worst;
    int64_t waited_ns, saving_ns;
};

/* The thread that loses the most time, or 0 if no thread waits often. */
static uint32_t worst_thread(const struct locks *locks)
{
    uint32_t worst = 0;

    for (uint32_t id = 1; id <= report_thread_count(locks->report); id++) {
        if (locks->threads[id].count >= LEAST_LOCK_WAITS &&
            locks->threads[id].lost_ns > (worst ? locks->threads[worst].lost_ns : 0))
            worst = id;
    }
    return worst;
}

static struct process_loss loss_around(const struct locks *locks, uint32_t thread)
{
    uint32_t process = report_thread(locks->report, thread)->process;
    struct process_loss loss = {0};
    int64_t contenders = 0;

    for (uint32_t id = 1; id <= report_thread_count(locks->report); id++) {
        if (report_thread(locks->report, id)->process == process &&
            locks->threads[id].lost_ns > locks->threads[thread].lost_ns / 10) {
            value_add_to(&loss.saving_ns, locks->threads[id].lost_ns);
            contenders++;
        }
    }
    /* The threads wait in parallel, so the run would save only their mean waiting time. */
    loss.saving_ns /= MAX(contenders, 1);
    for (size_t i = 0; i < locks->places.count; i++) {
        struct lock_place *place = &locks->places.items[i];

        if (place->process == process) {
            loss.worst = loss.worst ? loss.worst : place;
            value_add_to(&loss.waited_ns, place->waited_ns);
        }
    }
    return loss;
}

static void add_finding(struct diagnosis *diagnosis, struct locks *locks,
                        const struct process_loss *loss)
{
    struct report *report = diagnosis->report;
    struct lock_place *place = loss->worst;
    bool is_gil = place->gil_ns > place->waited_ns / 2;
    struct buffer *evidence = diagnosis_add(
        diagnosis, (struct finding){
                       is_gil ? &interpreted : &contended, MIN(loss->saving_ns, diagnosis->run_ns),
                       diagnosis->run_ns, place->longest_start_ns, place->longest_ns,
                       report_process(report, place->process)->source, place->process, VALUE_NULL});

    if (!evidence)
        return;
    locks_guess_holder(locks, place);
    buffer_printf(evidence, "%s lost %s, over %s, waiting in %s for %s.",
                  process_phrase(report, place->process).text, text_duration(place->waited_ns).text,
                  text_quantity(place->thread_count, "thread", "threads").text,
                  name_phrase(report, place->waiter).text, is_gil ? "Python's own lock" : "a lock");
    if (place->holder)
        buffer_printf(evidence, " Its likely holder is %s, where other threads were meanwhile.",
                      name_phrase(report, place->holder).text);
    if (value_subtract(loss->waited_ns, place->waited_ns) > place->waited_ns / 10)
        buffer_printf(evidence, " All of its waits for locks add up to %s.",
                      text_duration(loss->waited_ns).text);
}

void find_lock_contention(struct diagnosis *diagnosis)
{
    struct locks locks;
    uint32_t thread = locks_load(&locks, diagnosis->request) ? worst_thread(&locks) : 0;
    struct process_loss loss = thread ? loss_around(&locks, thread) : (struct process_loss){0};

    if (loss.worst)
        add_finding(diagnosis, &locks, &loss);
    locks_free(&locks);
}
