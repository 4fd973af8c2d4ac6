#include "serve/server.h"

#include <civetweb.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "query/sql/query.h"

enum {
    SECRET_DIGITS = 32,
    SQL_MEMORY_BYTES = 256 << 20,
    STACK_BYTES = 8 << 20,
};

struct server {
    struct site site;
    struct server_address address;
    char token[SECRET_DIGITS + 1], ticket[SECRET_DIGITS + 1];
    char home[SECRET_DIGITS + sizeof "//"];
    atomic_bool is_ticket_used;
};

/* Checks the Host header against DNS rebinding. Any port passes, as a tunnel may change it. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};

    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        if (mg_strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;

        const char *rest = host + strlen(names[i]);

        return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
    }
    return false;
}

/* Returns what follows "/SECRET", or NULL. The comparison takes constant time. */
static const char *after_secret(const char *path, const char *secret)
{
    unsigned difference = 0;

    if (!path || strlen(path) <= SECRET_DIGITS || *path++ != '/')
        return NULL;
    for (size_t i = 0; i < SECRET_DIGITS; i++)
        difference |= (unsigned char)(path[i] ^ secret[i]);
    return difference ? NULL : path + SECRET_DIGITS;
}

struct routed_request {
    struct site *site;
    struct exchange *exchange;
    const char *route;
};

static void *run_route(void *context)
{
    struct routed_request *request = context;

    routes_answer(request->site, request->exchange, request->route);
    return NULL;
}

/* Runs a route on a new thread: CivetWeb's fixed 100 kB stacks can't hold SQLite or demangling. */
static void answer_on_large_stack(struct routed_request request)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, run_route, &request) == 0)
        pthread_join(thread, NULL);
    else
        exchange_fail(request.exchange, HTTP_UNAVAILABLE,
                      "cannot start a thread, for lack of memory or by `ulimit -u`");
    pthread_attr_destroy(&attributes);
}

static int answer(struct mg_connection *connection)
{
    struct server *server = mg_get_user_data(mg_get_context(connection));
    const char *path = mg_get_request_info(connection)->local_uri;
    const char *route = after_secret(path, server->token);
    struct exchange exchange = exchange_begin(connection);

    if (!is_loopback(mg_get_header(connection, "Host")))
        exchange_refuse(&exchange, HTTP_FORBIDDEN,
                        "This server answers only as 127.0.0.1 or localhost.");
    else if (route && *route == '/')
        answer_on_large_stack((struct routed_request){&server->site, &exchange, route + 1});
    else if ((route && !*route) || (after_secret(path, server->ticket) &&
                                    !atomic_exchange(&server->is_ticket_used, true)))
        exchange_redirect(&exchange, server->home);
    else
        exchange_refuse(
            &exchange, HTTP_FORBIDDEN,
            "Open the whole address that `kymoprof view` printed. It changes with each start.");
    return exchange_end(&exchange);
}

static bool make_secret(char *secret)
{
    uint64_t halves[2];

    return file_random_bytes(halves, sizeof halves) &&
           snprintf(secret, SECRET_DIGITS + 1, "%016" PRIx64 "%016" PRIx64, halves[0], halves[1]) >
               0;
}

static int ignore_message(const struct mg_connection *connection, const char *message)
{
    (void)connection, (void)message;
    return 1;
}

static bool start_listening(struct server *server, int port, struct error *err)
{
    char address[32];
    /* A browser keeps six connections for each tab, and each holds a thread. */
    const char *options[] = {
        "listening_ports", address, "num_threads", "32", "enable_keep_alive", "yes",
        "tcp_nodelay",     "1",     NULL};
    struct mg_callbacks callbacks = {.begin_request = answer, .log_message = ignore_message};
    struct mg_server_port bound = {0};

    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    snprintf(server->home, sizeof server->home, "/%s/", server->token);

    struct mg_context *http = mg_start(&callbacks, server, options);

    if (!http) {
        error_from_errno(err, "cannot listen on %s", address);
        return port && error_append(err, "; choose another --port, or leave it out");
    }
    mg_get_server_ports(http, 1, &bound);
    server->address.port = bound.port;
    snprintf(server->address.url, SERVER_URL_BYTES, "http://127.0.0.1:%d%s", bound.port,
             server->home);
    snprintf(server->address.single_use_url, SERVER_URL_BYTES, "http://127.0.0.1:%d/%s", bound.port,
             server->ticket);
    return true;
}

const struct server_address *server_start(struct served_report shown, struct served_report baseline,
                                          int port, struct error *err)
{
    struct server *server = calloc(1, sizeof *server);

    if (!server) {
        error_no_memory(err);
        return NULL;
    }
    mg_init_library(0);
    sql_limit_memory(SQL_MEMORY_BYTES);

    bool ok = site_open(&server->site, shown, baseline, err) &&
              ((make_secret(server->token) && make_secret(server->ticket)) ||
               error_from_errno(err, "cannot get random bytes for the address")) &&
              start_listening(server, port, err);

    if (ok)
        return &server->address;
    site_close(&server->site);
    free(server);
    return NULL;
}
