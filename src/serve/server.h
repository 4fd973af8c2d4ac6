/* Serves the viewer on the loopback address, to those who know its URL. */
#ifndef KYMOPROF_SERVE_SERVER_H
#define KYMOPROF_SERVE_SERVER_H

#include "serve/site.h"

struct server;

/*
 * Port 0 takes a free one. The server keeps both reports, and runs until the process ends:
 * it writes nothing, and stopping the library's threads would delay Ctrl-C by seconds.
 */
struct server *server_start(struct served_report shown, struct served_report baseline, int port,
                            struct error *err);
int server_port(const struct server *server);
const char *server_url(const struct server *server);
/* Leads to the URL once, as other users of the machine can read a browser's command line. */
const char *server_single_use_url(const struct server *server);

#endif
