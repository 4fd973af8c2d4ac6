/* Serves the viewer on the loopback address, to those who know its URL. */
#ifndef KYMOPROF_SERVE_SERVER_H
#define KYMOPROF_SERVE_SERVER_H

#include "serve/site.h"

enum { SERVER_URL_BYTES = 64 };

struct server_address {
    int port;
    char url[SERVER_URL_BYTES];
    /* For the browser's command line, which other users can see. Redirects to `url` only once. */
    char single_use_url[SERVER_URL_BYTES];
};

/*
 * Starts a server, which takes over both reports. Port 0 picks a free port. The server runs until
 * the process ends: it writes no files, and stopping CivetWeb would delay Ctrl-C by seconds.
 */
const struct server_address *server_start(struct served_report shown, struct served_report baseline,
                                          int port, struct error *err);

#endif
