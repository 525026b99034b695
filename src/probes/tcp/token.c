/* SPDX-License-Identifier: Apache-2.0 */
/* How a server tells its client where it is, and how they know each other. */

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "base/text.h"
#include "probes/tcp/tcp.h"

/* The scheduler passes on no line of 4,096 bytes. */
enum { LONGEST_TOKEN = 4000 };

static const char hex_digits[] = "0123456789abcdef";

int tcp_make_secret(struct token *token, struct error *err)
{
    unsigned char bytes[2 * TCP_HALF_SECRET];
    if (getrandom(bytes, sizeof bytes, 0) != (ssize_t)sizeof bytes)
        return error_set(err, "cannot make a secret: %s", strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        token->secret[i] = hex_digits[bytes[i] % 16];
    token->secret[sizeof bytes] = '\0';
    return 0;
}

bool tcp_half_matches(const char *half, const char *received)
{
    volatile unsigned difference = 0;
    for (size_t i = 0; i < TCP_HALF_SECRET; i++)
        difference |= (unsigned char)(half[i] ^ received[i]);
    return difference == 0;
}

const char *tcp_token_text(struct arena *arena, const struct token *token)
{
    struct buffer text = {0};
    buffer_printf(&text, "%d,%s", token->port, token->secret);
    VEC_EACH(address, &token->addresses)
        if (text.length + strlen(*address) < LONGEST_TOKEN)
            buffer_printf(&text, ",%s", *address);
    return buffer_finish(&text, arena);
}

int tcp_token_parse(struct arena *arena, const char *text, struct token *token,
                    struct error *err)
{
    string_list parts = text_split(arena, text, ',');
    size_t digits = sizeof token->secret - 1;
    int64_t port;
    if (strlen(text) > LONGEST_TOKEN || parts.count < 3 ||
        !integer_parse(parts.items[0], &port) || port < 1 || port > UINT16_MAX ||
        strlen(parts.items[1]) != digits ||
        strspn(parts.items[1], hex_digits) != digits)
        return error_set(err, "--connect takes what the server printed after `ready`");
    *token = (struct token){.port = (int)port};
    memcpy(token->secret, parts.items[1], digits);
    for (size_t i = 2; i < parts.count; i++) {
        struct endpoint endpoint;
        if (!tcp_endpoint(parts.items[i], 0, &endpoint))
            return error_set(err, "--connect: '%.60s' is no address", parts.items[i]);
        VEC_PUSH(arena, &token->addresses, tcp_address_text(arena, &endpoint.any));
    }
    return 0;
}
