/* SPDX-License-Identifier: Apache-2.0 */
#include "probes/inventory/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "probes/inventory/host.h"

enum { LONGEST_FILE = 8192, LONGEST_OUTPUT = 8 << 20 };

const char *host_path(struct capture *capture, const char *path)
{
    return arena_printf(&capture->arena, "%s%s", capture->root, path);
}

string_list capture_find(struct capture *capture, const char *pattern)
{
    struct buffer escaped = {0};
    for (const char *c = capture->root; *c; c++)
        buffer_printf(&escaped, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    buffer_puts(&escaped, pattern);
    string_list paths = {0};
    glob_t found = {0};
    if (glob(buffer_text(&escaped), 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            VEC_PUSH(&capture->arena, &paths,
                     arena_strdup(&capture->arena,
                                  found.gl_pathv[i] + strlen(capture->root)));
    globfree(&found);
    buffer_release(&escaped);
    list_sort_unique(&paths);
    return paths;
}

char *capture_peek(struct capture *capture, const char *path)
{
    char text[LONGEST_FILE];
    int fd = open(host_path(capture, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof text);
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return length < 0 ? NULL
                      : text_trim(arena_strndup(&capture->arena, text, (size_t)length));
}

bool capture_has(struct capture *capture, const char *folder, const char *name)
{
    return path_exists(host_path(capture, path_join(&capture->arena, folder, name)));
}

/* A user's PATH often lacks the folders of root's programs. */
const char *capture_program(struct arena *arena, const char *name, bool in_sbin)
{
    const char *path = getenv("PATH");
    string_list folders = text_split(arena,
                                     arena_printf(arena, "%s%s", path ? path : "",
                                                  in_sbin ? ":/usr/sbin:/sbin" : ""),
                                     ':');
    VEC_EACH(folder, &folders) {
        const char *program = path_join(arena, *folder, name);
        if (**folder == '/' && path_is_regular(program) && access(program, X_OK) == 0)
            return program;
    }
    return NULL;
}

char *capture_peek_link(struct capture *capture, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(host_path(capture, path), target, sizeof target);
    return length < 0 ? NULL : arena_strndup(&capture->arena, target, (size_t)length);
}

void capture_text(struct capture *capture, const char *path, const char *text,
                  const char *problem)
{
    json_t *json = json_object();
    json_put_text(json, "file", path);
    json_put_text(json, text ? "text" : "error", text ? text : problem);
    probe_print(capture->out, json);
}

void capture_file(struct capture *capture, const char *path)
{
    const char *text = capture_peek(capture, path);
    capture_text(capture, path, text, strerror(errno));
}

void capture_folder(struct capture *capture, const char *folder,
                    const char *const *names)
{
    json_t *files = json_object(), *errors = json_object(), *json = json_object();
    for (; *names; names++) {
        bool is_link = text_ends(*names, "@");
        const char *name =
            arena_strndup(&capture->arena, *names, strlen(*names) - is_link);
        const char *path = path_join(&capture->arena, folder, name);
        const char *text =
            is_link ? capture_peek_link(capture, path) : capture_peek(capture, path);
        json_put_text(text ? files : errors, name, text ? text : strerror(errno));
    }
    json_put_text(json, "folder", folder);
    json_object_set_new(json, "files", files);
    if (json_object_size(errors))
        json_object_set(json, "errors", errors);
    json_decref(errors);
    probe_print(capture->out, json);
}

string_list capture_listing(struct capture *capture, const char *folder)
{
    string_list names = {0};
    struct error ignored;
    json_t *json = json_object();
    json_put_text(json, "listed", folder);
    if (access(host_path(capture, folder), R_OK) < 0 ||
        folder_list(&capture->arena, host_path(capture, folder), &names, &ignored) < 0)
        json_put_text(json, "error", strerror(errno));
    else
        json_object_set_new(json, "names", json_text_list(&names));
    probe_print(capture->out, json);
    return names;
}

void capture_command(struct capture *capture, const char *name, const char *const *argv,
                     int64_t deadline_ms, bool (*keeps)(const char *line))
{
    struct process_result result;
    string_list words = {0};
    for (const char *const *word = argv; *word; word++)
        VEC_PUSH(&capture->arena, &words, *word);
    process_run(&(struct process_request){.argv = argv,
                                          .deadline_ms = deadline_ms,
                                          .output_limit = LONGEST_OUTPUT},
                &result);
    json_t *json = json_object();
    json_put_text(json, "command", name);
    json_object_set_new(json, "argv", json_text_list(&words));
    const char *text = buffer_text(&result.out);
    json_put_text(json, "text",
                  keeps ? host_filter(&capture->arena, text, keeps) : text);
    if (result.ending != ENDING_EXIT || result.code != 0)
        json_put_text(
            json, "error",
            arena_printf(&capture->arena, "it %s%s%.200s",
                         ending_describe(&capture->arena, result.ending, result.code),
                         result.err.length ? ": " : "",
                         text_trim(buffer_text(&result.err))));
    probe_print(capture->out, json);
    process_result_release(&result);
}
