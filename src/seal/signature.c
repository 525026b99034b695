/* SPDX-License-Identifier: Apache-2.0 */
#include "seal/signature.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/process.h"
#include "base/scratch.h"
#include "base/text.h"
#include "evidence/package.h"

#define NAMESPACE "shakedown"
#define NEEDS_OPENSSH "signatures need ssh-keygen of OpenSSH 8.1 or later"
enum { LONGEST_NAME = 200, SIZE_LIMIT = 1 << 20, DEADLINE_MS = 120000 };

const char *const standing_names[] = {"good", "unknown", "bad"};

int signature_check_name(const char *name, struct error *err)
{
    bool is_plain = char_is_alnum(*name) && strlen(name) <= LONGEST_NAME;
    for (const char *at = name; *at; at++)
        is_plain &= char_is_alnum(*at) || strchr("._@+-", *at);
    return is_plain ? 0
                    : error_set(err,
                                "'%s' is no signer's name: that is a letter or digit, "
                                "then those or . _ @ + -, as in ana@buyer.example",
                                name);
}

/* Not process_run(): a child in a group of its own may not read the terminal. */
static int run_in_foreground(const char *const *argv, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    pid_t child;
    int status = 0, cause = posix_spawnp(&child, argv[0], &actions, NULL,
                                         (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause)
        return error_set(err, "cannot run %s (%s): %s", argv[0], strerror(cause),
                         NEEDS_OPENSSH);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0 ? 0 : error_set(err, "%s failed", argv[0]);
}

int signature_make(const char *key, const struct buffer *sums, struct buffer *signature,
                   struct error *err)
{
    struct scratch scratch;
    struct arena arena = {0};
    if (scratch_make(&scratch, err) < 0)
        return -1;
    /* A file, so that standard input stays free for the passphrase. */
    const char *path = path_join(&arena, scratch.path, SUMS_FILE);
    const char *argv[] = {"ssh-keygen", "-q", "-Y", "sign", "-n",
                          NAMESPACE,    "-f", key,  path,   NULL};
    bool is_made = file_put_at(path, 0, sums->data, sums->length, err) == 0 &&
                   run_in_foreground(argv, err) == 0 &&
                   file_read(arena_printf(&arena, "%s%s", path, SIGNATURE_SUFFIX),
                             SIZE_LIMIT, signature, err) == 0;
    scratch_remove(&scratch);
    arena_release(&arena);
    return is_made ? 0 : error_wrap(err, "cannot sign with %s", key);
}

/* Returns whether ssh-keygen took the signature, or -1. */
static int ask(struct arena *arena, const char *const *argv, const char *sums,
               struct signer *signer, struct error *err)
{
    struct process_result result;
    process_run(&(struct process_request){.argv = argv,
                                          .input = sums,
                                          .deadline_ms = DEADLINE_MS,
                                          .output_limit = SIZE_LIMIT},
                &result);
    const char *said = text_trim(buffer_text(&result.err)),
               *good = text_after(text_trim(buffer_text(&result.out)), "Good \""),
               *key = good ? text_after(good, " with ") : NULL;
    int answer = result.ending == ENDING_EXIT && result.code == 0 && key;
    if (answer)
        signer->key = arena_strdup(arena, key);
    else if (result.ending != ENDING_EXIT || result.code == 127 ||
             strstr(said, "usage:"))
        answer = error_set(err, "%s: %.200s", NEEDS_OPENSSH,
                           *said ? said
                                 : ending_describe(arena, result.ending, result.code));
    signer->cause =
        !answer && *said ? arena_strndup(arena, said, strcspn(said, "\r\n")) : NULL;
    process_result_release(&result);
    return answer;
}

/* ssh-keygen knows no byte order mark or UTF-16, so it gets a plain copy of such a
 * list. */
static int ask_list(struct arena *arena, const char *path, const char *sums,
                    const char *allowed_signers, struct signer *signer,
                    struct error *err)
{
    struct scratch scratch = {0};
    struct buffer text = {0};
    const char *list = allowed_signers;
    int answer = file_read(list, SIGNERS_LIMIT, &text, err);
    size_t saved_length = text.length;
    if (answer == 0)
        answer = decode_text(&text, SIGNERS_LIMIT, err);
    if (answer == 0 && text.length != saved_length &&
        (answer = scratch_make(&scratch, err)) == 0) {
        list = path_join(arena, scratch.path, "allowed-signers");
        answer = file_put_at(list, 0, text.data, text.length, err);
    }
    const char *argv[] = {"ssh-keygen", "-Y", "verify", "-n", NAMESPACE,    "-s",
                          path,         "-f", list,     "-I", signer->name, NULL};
    if (answer == 0 && (answer = ask(arena, argv, sums, signer, err)) == 0 &&
        signer->cause)
        signer->cause = text_replace(arena, signer->cause, list, allowed_signers);
    scratch_remove(&scratch);
    buffer_release(&text);
    return answer;
}

int signature_check(struct arena *arena, const char *path, const char *sums,
                    const char *allowed_signers, struct signer *signer,
                    struct error *err)
{
    const char *alone[] = {
        "ssh-keygen", "-Y", "check-novalidate", "-n", NAMESPACE, "-s", path, NULL};
    int answer =
        allowed_signers ? ask_list(arena, path, sums, allowed_signers, signer, err) : 0;
    signer->standing = answer > 0 ? SIGNATURE_GOOD : SIGNATURE_BAD;
    if (answer)
        return answer < 0 ? -1 : 0;
    const char *cause = signer->cause;
    if ((answer = ask(arena, alone, sums, signer, err)) > 0) {
        signer->standing = SIGNATURE_UNKNOWN;
        signer->cause = cause;
    }
    return answer < 0 ? -1 : 0;
}
