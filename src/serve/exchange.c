/*
 * A client that gives up closes its connection, but we notice that only when we write. So a slow
 * answer sends its headers early, then a space now and then, which JSON ignores. Its status is then
 * 200 even if it turns out to be an error.
 */
#include "serve/exchange.h"

#include <assert.h>
#include <civetweb.h>
#include <stdio.h>

#include "os/clock.h"

enum {
    MAX_FORM_BYTES = 1 << 20,
    READ_BYTES = 16 << 10,
    HEAD_BYTES = 512,
};

#define BEAT_NS (100 * NS_PER_MS)
#define FIRST_BEAT_NS (500 * NS_PER_MS)

/* This allocates nothing, as the answer may have to say that memory ran out. */
static void send_headers(struct exchange *exchange, const char *framing)
{
    const char *location = exchange->location;
    char head[HEAD_BYTES];
    int size = snprintf(
        head, sizeof head,
        "HTTP/1.1 %d %s\r\nContent-Type: %s; charset=utf-8\r\nCache-Control: no-store\r\n"
        "X-Content-Type-Options: nosniff\r\nX-Frame-Options: DENY\r\n%s%s%s%s\r\n\r\n",
        exchange->status, mg_get_response_code_text(NULL, (int)exchange->status), exchange->type,
        location ? "Location: " : "", location ? location : "", location ? "\r\n" : "", framing);

    assert(size < HEAD_BYTES);
    mg_write(exchange->connection, head, (size_t)size);
    exchange->has_sent_headers = true;
}

static void beat(struct progress *progress)
{
    struct exchange *exchange = (struct exchange *)progress;
    int64_t now_ns = clock_monotonic_ns();

    if (now_ns < exchange->next_beat_ns)
        return;
    exchange->next_beat_ns = now_ns + BEAT_NS;
    if (!exchange->has_sent_headers)
        send_headers(exchange, "Transfer-Encoding: chunked");
    if (mg_send_chunk(exchange->connection, " ", 1) > 0)
        return;
    for (size_t i = 0; i < exchange->watched_count; i++)
        report_cancel(exchange->watched[i]);
}

struct exchange exchange_begin(struct mg_connection *connection)
{
    return (struct exchange){
        .progress.show = beat,
        .connection = connection,

        .status = HTTP_OK,
        .type = "application/json",
        .next_beat_ns = clock_monotonic_ns() + FIRST_BEAT_NS,
    };
}

static void send_answer(struct exchange *exchange, const char *bytes, size_t size)
{
    char length[sizeof "Content-Length: " + MAX_INTEGER_BYTES];

    if (exchange->has_sent_headers) {
        mg_send_chunk(exchange->connection, bytes, (unsigned)size);
        mg_send_chunk(exchange->connection, "", 0);
        return;
    }
    snprintf(length, sizeof length, "Content-Length: %zu", size);
    send_headers(exchange, length);
    if (strcmp(mg_get_request_info(exchange->connection)->request_method, "HEAD") != 0)
        mg_write(exchange->connection, bytes, size);
}

int exchange_end(struct exchange *exchange)
{
    static const char no_memory[] = "{\"error\":\"out of memory\"}";
    struct buffer *body = &exchange->body;

    if (body->failed) {
        exchange->status = HTTP_BAD_REQUEST;
        exchange->type = "application/json";
        send_answer(exchange, no_memory, strlen(no_memory));
    } else {
        send_answer(exchange, buffer_text(body), body->size);
    }
    buffer_free(body);
    buffer_free(&exchange->form);
    arena_free(&exchange->texts);
    return (int)exchange->status;
}

bool exchange_read_form(struct exchange *exchange, struct error *err)
{
    const struct mg_request_info *request = mg_get_request_info(exchange->connection);
    struct buffer *form = &exchange->form;
    char bytes[READ_BYTES];
    int size;

    if (strcmp(request->request_method, "GET") == 0)
        buffer_add_text(form, request->query_string ? request->query_string : "");
    else if (strcmp(request->request_method, "POST") != 0)
        return error_set(err, "only GET and POST are answered");
    while ((size = mg_read(exchange->connection, bytes, sizeof bytes)) > 0) {
        if (form->size + (size_t)size > MAX_FORM_BYTES)
            return error_set(err, "the request is longer than %d bytes", MAX_FORM_BYTES);
        buffer_add(form, bytes, (size_t)size);
    }
    return !form->failed || error_no_memory(err);
}

const char *exchange_text(struct exchange *exchange, const char *name)
{
    size_t size = exchange->form.size;
    char *text = arena_allocate(&exchange->texts, size + 1);

    exchange->body.failed |= !text;
    return text && mg_get_var(buffer_text(&exchange->form), size, name, text, size + 1) >= 0 ? text
                                                                                             : NULL;
}

bool exchange_integer(struct exchange *exchange, const char *name, int64_t *value,
                      struct error *err)
{
    const char *text = exchange_text(exchange, name);

    return !text || text_to_integer(text, value) ||
           error_set(err, "%s must be a whole number", name);
}

void exchange_watch(struct exchange *exchange, struct report *report)
{
    assert(exchange->watched_count < COUNT_OF(exchange->watched));
    exchange->watched[exchange->watched_count++] = report;
    report_watch(report, &exchange->progress);
}

void exchange_redirect(struct exchange *exchange, const char *path)
{
    exchange->location = path;
    exchange_refuse(exchange, HTTP_SEE_OTHER, "The page is elsewhere.");
}

void exchange_refuse(struct exchange *exchange, enum http_status status, const char *message)
{
    exchange->status = status;
    exchange->type = "text/plain";
    buffer_printf(&exchange->body, "%s\n", message);
}

void exchange_fail(struct exchange *exchange, enum http_status status, const char *message)
{
    exchange->status = status;
    exchange->type = "application/json";
    exchange->body.size = 0;
    buffer_add_text(&exchange->body, "{\"error\":");
    text_add_json_string(&exchange->body, message);
    buffer_add_text(&exchange->body, "}");
}
