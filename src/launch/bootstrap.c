/* SPDX-License-Identifier: Apache-2.0 */
#include "launch/bootstrap.h"

#include <elf.h>
#include <string.h>

#include "base/decode.h"
#include "base/files.h"
#include "base/text.h"

/* sshd grows its buffer by copying it, for each packet that it cannot pass on. Sent at
 * once, an image costs a busy node several times the processor time. */
enum { PORTION_BYTES = 512 << 10 };

static const char *architecture_of(const struct buffer *bytes)
{
    Elf64_Ehdr header;
    if (bytes->length < sizeof header || memcmp(bytes->data, ELFMAG, SELFMAG) != 0)
        return NULL;
    memcpy(&header, bytes->data, sizeof header);
    return header.e_machine == EM_X86_64    ? "x86_64"
           : header.e_machine == EM_AARCH64 ? "aarch64"
           : header.e_machine == EM_PPC64   ? "ppc64le"
                                            : NULL;
}

int bootstrap_load_images(struct site *site, image_list *images, struct error *err)
{
    string_list paths = site_values(site, "agent");
    VEC_PUSH(&site->arena, &paths, "/proc/self/exe");
    VEC_EACH(path, &paths) {
        VEC_PUSH(&site->arena, images, (struct agent_image){0});
        struct agent_image *image = VEC_LAST(images);
        if (file_read(*path, INPUT_LIMIT_BYTES, &image->bytes, err) < 0)
            return -1;
        if (!(image->architecture = architecture_of(&image->bytes)))
            return error_set(err,
                             "--agent %s: this is no Linux executable for x86_64, "
                             "aarch64 or ppc64le",
                             *path);
        image->digest = digest_of(image->bytes.data, image->bytes.length);
    }
    return 0;
}

size_t bootstrap_portion(const struct site *site, const struct agent_image *image)
{
    return site->launcher->is_shared ? image->bytes.length : PORTION_BYTES;
}

void bootstrap_announce(const struct agent_image *image, size_t portion,
                        struct buffer *out)
{
    buffer_printf(out, "\n@sd-image %s %zu %zu %s\n", image->architecture,
                  image->bytes.length, portion, image->digest.hex);
}

const char *bootstrap_address(struct site *site, const char *node)
{
    /* A hash keeps the name, whatever it holds, out of the shell's hands. */
    return site->launcher->is_shared
               ? node
               : arena_printf(&site->arena, "%016llx",
                              (unsigned long long)hash_text(0, node));
}

/* One line with no single quote, backslash or exclamation mark, so that it passes
 * through any login shell. `head` may read too far, which costs nothing: no frame is
 * sent to an agent before it has spoken, and no portion before it is asked for. */
static const char copy_and_check[] =
    "fail() { [ -z \"$d\" ] || [ -S \"$d/door\" ] || rm -rf \"$d\"; trap - PIPE; "
    "echo; echo \"" BOOTSTRAP_FAILED "$a $1\"; exit 1; }; "
    "mask=$(umask); umask 077; d=; "
    "for b in \"$TMPDIR\" /tmp /var/tmp /dev/shm \"$HOME\"; do "
    "[ -n \"$b\" ] || continue; d=\"$b/$n\"; "
    "mkdir \"$d\" 2>/dev/null || { [ -d \"$d\" ] && [ -O \"$d\" ] && { [ -L \"$d\" ] "
    "&& d=; [ -n \"$d\" ]; }; } || { d=; continue; }; "
    "{ echo : >\"$d/t\" && chmod 700 \"$d/t\" && [ -x \"$d/t\" ] && \"$d/t\"; } "
    "2>/dev/null && break; "
    "rm -rf \"$d\"; d=; done; "
    "[ -n \"$d\" ] || fail \"it has no folder that is writable and lets programs run: "
    "set TMPDIR to one\"; "
    "trap \"fail interrupted\" HUP INT TERM PIPE; m=$(uname -m); echo; echo "
    "\"" BOOTSTRAP_READY "$a $m\"; "
    "while read -r w x s p h || fail \"the copy was cut short\"; do [ \"$w $x\" = "
    "\"@sd-image $m\" ] && break; done; "
    "e=\"$d/new$$\"; { while [ \"$s\" -gt \"$p\" ] && head -c \"$p\" >&3; do "
    "s=$((s - p)); echo " BOOTSTRAP_MORE "; done; "
    "[ \"$s\" -le \"$p\" ] && head -c \"$s\" >&3; } 3>\"$e\" || fail \"cannot write to "
    "$d\"; "
    "if command -v sha256sum >/dev/null; then set -- $(sha256sum <\"$e\"); "
    "[ \"$1\" = \"$h\" ] || fail \"the copy does not match its hash\"; fi; "
    "chmod 700 \"$e\"; o=$(\"$e\" --version 2>&1) || fail \"the executable does not "
    "run there; --agent takes another build: $o\"; "
    "mv \"$e\" \"$d/shakedown\"; e=\"$d/shakedown\"; umask \"$mask\"; ";

const char *bootstrap_script(struct site *site, const char *controller,
                             const char *node)
{
    struct arena *arena = &site->arena;
    const struct launcher *launcher = site->launcher;
    const char *address = launcher->is_shared
                              ? arena_printf(arena, "$%s", launcher->node_variable)
                              : bootstrap_address(site, node);
    const char *middle =
        launcher->is_here
            ? arena_printf(arena,
                           "d=\"${TMPDIR:-/tmp}/$n\"; [ -w \"${d%%/*}\" ] || "
                           "d=\"/dev/shm/$n\"; e=%s; ",
                           text_shell_quote(arena, process_own_path(arena)))
            : copy_and_check;
    /* Nodes may share a temporary folder, so its name holds the address. */
    return arena_printf(arena,
                        "a=\"%s\"; n=\"%s-$a\"; %sexec \"$e\" agent --folder \"$d\" "
                        "--address \"$a\" --controller %s --patience %lldms",
                        address, site->tag, middle, controller,
                        (long long)site->patience_ms);
}
