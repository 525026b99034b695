/* SPDX-License-Identifier: Apache-2.0 */
/* libFuzzer's entry points: each case goes to one target, in a scratch folder. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "fuzz.h"
#include "report/report.h"

enum { WATCHED_FDS = 64 };

static const struct target {
    const char *name;
    void (*run)(struct buffer *input);
} targets[] = {
#define TARGET(name) {#name, fuzz_##name},
#include "targets.def"
#undef TARGET
};

static const struct target *chosen;
static struct scratch scratch;
static FILE *silence;
static int home;

void fuzz_require(bool holds, const char *what)
{
    if (holds)
        return;
    dprintf(STDERR_FILENO, "SUMMARY: it is not so that %s\n", what);
    abort();
}

int fuzz_command(const char **words)
{
    int count = 0;
    while (words[count])
        count++;
    int status = __real_main(count, (char **)words);
    fuzz_require(status >= 0 && status <= 4, "the exit status is one of ours");
    return status;
}

bool fuzz_put(const char *path, const char *data, size_t length)
{
    struct arena arena = {0};
    struct error err;
    const char *above = arena_strndup(&arena, path, (size_t)(path_name(path) - path));
    bool is_put = (!*above || folder_make(above, &err) == 0) &&
                  file_put_at(path, 0, data, length, &err) == 0;
    arena_release(&arena);
    return is_put;
}

pair_list fuzz_parts(struct arena *arena, const char *text)
{
    static const char mark[] = "\n@@ ";
    pair_list parts = {0};
    for (const char *name = "", *end;; text += *text != '\0') {
        end = strstr(text, mark);
        size_t length = end ? (size_t)(end - text) : strlen(text);
        VEC_PUSH(arena, &parts,
                 (struct pair){name, arena_strndup(arena, text, length)});
        if (!end)
            return parts;
        end += strlen(mark);
        text = strchrnul(end, '\n');
        name = arena_strndup(arena, end, (size_t)(text - end));
    }
}

void fuzz_put_parts(const char *folder, const char *text)
{
    struct arena arena = {0};
    pair_list parts = fuzz_parts(&arena, text);
    VEC_EACH(part, &parts)
        if (path_is_inside(part->key))
            fuzz_put(path_join(&arena, folder, part->key), part->value,
                     strlen(part->value));
    arena_release(&arena);
}

uint64_t fuzz_open_descriptors(void)
{
    uint64_t bits = 0;
    for (int fd = 0; fd < WATCHED_FDS; fd++)
        bits |= (uint64_t)(fcntl(fd, F_GETFD) >= 0) << fd;
    return bits;
}

void fuzz_close_others(uint64_t kept)
{
    for (int fd = 0; fd < WATCHED_FDS; fd++)
        if (!(kept >> fd & 1))
            close(fd);
}

void fuzz_show_verdict(const struct verdict *verdict)
{
    report_terminal(stdout, verdict, true);
    json_t *json = report_json(verdict);
    fuzz_require(json, "a verdict has a form in JSON");
    json_decref(json);
}

static void copy_fixtures(const char *from)
{
    struct arena arena = {0};
    struct buffer bytes = {0};
    struct error err;
    string_list files = {0};
    fuzz_require(from && folder_walk(&arena, from, &files, &err) == 0,
                 "$SHAKEDOWN_FUZZ_FIXTURES names a folder");
    VEC_EACH(file, &files)
        fuzz_require(file_read(*file, SIZE_MAX / 2, &bytes, &err) == 0 &&
                         fuzz_put(arena_printf(&arena, "%s/fixtures/%s", scratch.path,
                                               *file + strlen(from)),
                                  buffer_text(&bytes), bytes.length),
                     "the fixtures can be copied");
    buffer_release(&bytes);
    arena_release(&arena);
}

static void remove_scratch(void)
{
    guards_confine(NULL);
    scratch_remove(&scratch);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (text_equal(getenv("SHAKEDOWN_FUZZ"), targets[i].name))
            chosen = &targets[i];
    if (!chosen) {
        fputs("SHAKEDOWN_FUZZ must name one of these:\n", stderr);
        for (size_t i = 0; i < COUNT_OF(targets); i++)
            puts(targets[i].name);
        exit(2);
    }
    silence = fopen("/dev/null", "r+");
    home = open(".", O_RDONLY | O_DIRECTORY);
    fuzz_require(silence && home >= 0 && dup2(fileno(silence), STDIN_FILENO) == 0 &&
                     scratch_make(&scratch, &err) == 0,
                 "a scratch folder can be made");
    atexit(remove_scratch);
    copy_fixtures(getenv("SHAKEDOWN_FUZZ_FIXTURES"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer input = {0};
    FILE *out = stdout, *errors = stderr;
    sigset_t signals;
    buffer_text(&input);
    buffer_add(&input, data, size);
    fuzz_require(chdir(scratch.path) == 0 && fuzz_put(INPUT, input.data, size),
                 "the case can be written");
    if (!getenv("SHAKEDOWN_FUZZ_SHOW"))
        stdout = stderr = silence;
    sigprocmask(SIG_SETMASK, NULL, &signals);
    guards_confine(scratch.path);
    chosen->run(&input);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    guards_confine(NULL);
    stdout = out;
    stderr = errors;
    fuzz_require(fchdir(home) == 0, "the first folder is still there");
    buffer_release(&input);
    return 0;
}
