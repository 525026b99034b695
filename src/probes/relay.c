/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/relay.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/interrupt.h"
#include "probes/lobby.h"

enum { ATTEMPT_MS = 15000, PATIENCE_MS = 300000, LOOK_MS = 100 };

/* A machine that dies closes no connection. */
static void limit_silence(int fd, int limit_ms)
{
    int on = 1, idle_s = limit_ms / 4000 + 1;
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_s, sizeof idle_s);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &idle_s, sizeof idle_s);
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &limit_ms, sizeof limit_ms);
}

/* It stays until the leader hangs up, since its end would have the leader stopped. */
static int relay(struct mail *leader, struct mail *crew, struct error *err)
{
    int result = error_set(err, "the leader is gone");
    for (bool has_crew = true; leader->fd >= 0;) {
        struct pollfd watched[] = {mail_watched(leader), mail_watched(crew)};
        json_t *message;
        poll(watched, COUNT_OF(watched), LOOK_MS);
        if (interrupt_requested())
            return result == 0 ? 0 : error_set(err, "the probe was told to stop");
        mail_pump(leader);
        mail_pump(crew);
        while ((message = mail_take(crew)))
            mail_send(leader, message);
        while ((message = mail_take(leader))) {
            if (json_get_text(message, "refused"))
                error_format(err, "the leader refuses this node: %s",
                             json_get_text(message, "refused"));
            result = json_object_get(message, "bye") ? 0 : result;
            mail_send(crew, message);
        }
        if (has_crew && crew->fd < 0)
            mail_send(leader, json_pack("{sb}", "gone", true));
        has_crew = crew->fd >= 0;
    }
    return result;
}

bool relay_follow(FILE *out, const struct probe_request *request,
                  const struct relay_plan *plan)
{
    struct mail leader = {.fd = -1}, crew = {.fd = -1};
    struct error err;
    probe_print(out, probe_first_line(plan->tool, plan->version));
    int result = plan->start_crew(plan->position, &crew) < 0
                     ? error_set(&err, "no process can be started: %s", strerror(errno))
                     : lobby_reach(request, ATTEMPT_MS,
                                   request->wait_ms ? request->wait_ms : PATIENCE_MS,
                                   &leader, &err);
    interrupt_catch();
    if (result == 0) {
        tcp_send_at_once(leader.fd);
        if (plan->silence_ms)
            limit_silence(leader.fd, plan->silence_ms);
        mail_send(&leader, json_pack("{si si}", "position", plan->position, "version",
                                     plan->version));
        result = relay(&leader, &crew, &err);
    }
    probe_print(out, result == 0 ? json_pack("{ss}", "end", "done")
                                 : json_pack("{so}", "error", json_text(err.text)));
    mail_release(&crew);
    mail_release(&leader);
    return result == 0;
}
