#include "remote/rendezvous.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "os/file.h"

enum { MAPPED_PREFIX_BYTES = 12, KEY_DIGITS = 2 * KEY_BYTES };

static struct in6_addr mapped(in_addr_t address)
{
    struct in6_addr result = {0};

    memset(result.s6_addr + MAPPED_PREFIX_BYTES - 2, 0xff, 2);
    memcpy(result.s6_addr + MAPPED_PREFIX_BYTES, &address, sizeof address);
    return result;
}

static void add_addresses(struct rendezvous *rendezvous, const struct ifaddrs *entry, int family)
{
    for (; entry && rendezvous->address_count < MAX_ADDRESSES - 1; entry = entry->ifa_next) {
        const void *own = entry->ifa_addr;

        if (!own || entry->ifa_addr->sa_family != family ||
            (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
            continue;

        struct in6_addr address = family == AF_INET
                                      ? mapped(((const struct sockaddr_in *)own)->sin_addr.s_addr)
                                      : ((const struct sockaddr_in6 *)own)->sin6_addr;

        if (!IN6_IS_ADDR_LINKLOCAL(&address))
            rendezvous->addresses[rendezvous->address_count++] = address;
    }
}

bool rendezvous_create(struct rendezvous *rendezvous, bool is_one_host)
{
    struct ifaddrs *interfaces;

    *rendezvous = (struct rendezvous){0};
    if (!is_one_host && getifaddrs(&interfaces) == 0) {
        add_addresses(rendezvous, interfaces, AF_INET);
        add_addresses(rendezvous, interfaces, AF_INET6);
        freeifaddrs(interfaces);
    }
    if (rendezvous->address_count == 0)
        rendezvous->addresses[rendezvous->address_count++] = mapped(htonl(INADDR_LOOPBACK));
    return file_random_bytes(rendezvous->key, sizeof rendezvous->key);
}

/* KEY,REPORT_PORT,CLOCK_PORT,ADDRESS,... */
void rendezvous_add_text(struct buffer *out, const struct rendezvous *rendezvous)
{
    char address[INET6_ADDRSTRLEN], key[KEY_DIGITS + 1];

    buffer_add_text(out, sodium_bin2hex(key, sizeof key, rendezvous->key, KEY_BYTES));
    buffer_printf(out, ",%d,%d", rendezvous->report_port, rendezvous->clock_port);
    for (size_t i = 0; i < rendezvous->address_count; i++)
        buffer_printf(out, ",%s",
                      inet_ntop(AF_INET6, &rendezvous->addresses[i], address, sizeof address));
}

/* Copies the next comma-separated field. Returns false at the end of the text. */
static bool next_field(const char **text, char field[INET6_ADDRSTRLEN])
{
    size_t size = strcspn(*text, ",");

    if (size == 0 || size >= INET6_ADDRSTRLEN)
        return false;
    memcpy(field, *text, size);
    field[size] = '\0';
    *text += size + ((*text)[size] == ',');
    return true;
}

bool rendezvous_parse(struct rendezvous *rendezvous, const char *text)
{
    char field[INET6_ADDRSTRLEN];

    *rendezvous = (struct rendezvous){0};
    if (strcspn(text, ",") != KEY_DIGITS || text[KEY_DIGITS] != ',' ||
        sodium_hex2bin(rendezvous->key, KEY_BYTES, text, KEY_DIGITS, NULL, NULL, NULL) != 0)
        return false;
    text += KEY_DIGITS + 1;
    rendezvous->report_port = next_field(&text, field) ? (uint16_t)strtol(field, NULL, 10) : 0;
    rendezvous->clock_port = next_field(&text, field) ? (uint16_t)strtol(field, NULL, 10) : 0;
    while (rendezvous->address_count < MAX_ADDRESSES && next_field(&text, field))
        rendezvous->address_count +=
            inet_pton(AF_INET6, field, &rendezvous->addresses[rendezvous->address_count]) == 1;
    return rendezvous->address_count > 0;
}

int rendezvous_socket(int type)
{
    int fd = socket(AF_INET6, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int)) == 0)
        return fd;
    file_close(fd);
    return socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static struct socket_address own_address(int fd)
{
    struct socket_address own = {.size = sizeof own.bytes};

    getsockname(fd, (struct sockaddr *)&own.bytes, &own.size);
    return own;
}

struct socket_address rendezvous_address(int fd, struct in6_addr address, int port)
{
    struct sockaddr_in6 wide = {AF_INET6, htons((uint16_t)port), .sin6_addr = address};
    struct sockaddr_in narrow = {AF_INET, htons((uint16_t)port)};
    /* An IPv4 socket needs a sockaddr_in. A real IPv6 address stays as it is, and is refused. */
    bool is_narrow = own_address(fd).bytes.ss_family == AF_INET &&
                     (IN6_IS_ADDR_V4MAPPED(&address) || IN6_IS_ADDR_UNSPECIFIED(&address));
    struct socket_address result = {.size = is_narrow ? sizeof narrow : sizeof wide};

    memcpy(&narrow.sin_addr, address.s6_addr + MAPPED_PREFIX_BYTES, sizeof narrow.sin_addr);
    memcpy(&result.bytes, is_narrow ? (void *)&narrow : (void *)&wide, result.size);
    return result;
}

int rendezvous_bind(const struct rendezvous *rendezvous, int type, int *port)
{
    int fd = rendezvous_socket(type);
    struct socket_address address = rendezvous_address(
        fd, rendezvous->address_count == 1 ? rendezvous->addresses[0] : in6addr_any, 0);
    struct sockaddr_in bound; /* also serves for IPv6, whose port field has the same offset */

    if (fd < 0 || bind(fd, (struct sockaddr *)&address.bytes, address.size) != 0) {
        file_close(fd);
        return -1;
    }
    address = own_address(fd);
    memcpy(&bound, &address.bytes, sizeof bound);
    *port = ntohs(bound.sin_port);
    return fd;
}
