/* One request, and its answer. */
#ifndef KYMOPROF_SERVE_EXCHANGE_H
#define KYMOPROF_SERVE_EXCHANGE_H

#include "base/arena.h"
#include "report/read/reader.h"

enum http_status {
    HTTP_OK = 200,
    HTTP_SEE_OTHER = 303,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_CONFLICT = 409,
    HTTP_UNAVAILABLE = 503,
};

struct exchange {
    struct progress progress;
    struct mg_connection *connection;

    struct buffer form;
    struct arena texts;

    /* The answer, which is JSON unless a route says otherwise. */
    enum http_status status;
    const char *type, *location;
    struct buffer body;

    struct report *watched[2];
    size_t watched_count;
    int64_t next_beat_ns;
    bool has_sent_headers;
};

struct exchange exchange_begin(struct mg_connection *connection);
/* Sends the answer, and returns its status. */
int exchange_end(struct exchange *exchange);

/* Takes the parameters from the body of a POST, or else from the URL. */
bool exchange_read_form(struct exchange *exchange, struct error *err);
/* Returns NULL if the parameter is absent. */
const char *exchange_text(struct exchange *exchange, const char *name);
/* Leaves `value` unchanged if the parameter is absent. */
bool exchange_integer(struct exchange *exchange, const char *name, int64_t *value,
                      struct error *err);

/* Makes reads of `report` fail after the client disconnects. An exchange can watch two reports. */
void exchange_watch(struct exchange *exchange, struct report *report);

void exchange_redirect(struct exchange *exchange, const char *path);
/* Answers in plain text, for a person. */
void exchange_refuse(struct exchange *exchange, enum http_status status, const char *message);
/* Answers with {"error": MESSAGE}. */
void exchange_fail(struct exchange *exchange, enum http_status status, const char *message);

#endif
