/* SPDX-License-Identifier: Apache-2.0
 * Removes a home from a bucket: its unfinished uploads, and then its objects. */

#include <nettle/base64.h>
#include <nettle/md5.h>
#include <string.h>

#include "base/text.h"
#include "probes/storage/s3.h"

enum { MOST_EMPTY_PAGES = 10000, MOST_UPLOAD_PAGES = 100 };

int s3_abort_upload(struct s3_session *session, const char *key, const char *upload,
                    struct error *err)
{
    struct arena arena = {0};
    struct s3_call call = {
        "DELETE", key,
        arena_printf(&arena, "uploadId=%s", http_encode(&arena, upload, ""))};
    int result = s3_call(session, &call, err);
    arena_release(&arena);
    return result < 0 && call.status != 404 ? -1 : 0;
}

/* Copies of one field of each entry of a listing. Whatever a store lists, only what
 * lies in the home is taken. */
static string_list listed(struct arena *arena, const struct s3_session *session,
                          const struct xml_element *listing, const char *entry_name,
                          const char *field)
{
    string_list values = {0};
    VEC_EACH(entry, &listing->children) {
        const char *key = s3_text(*entry, "Key"), *value = s3_text(*entry, field);
        if (text_equal((*entry)->name, entry_name) && key && value &&
            text_starts(key, session->home) && !strstr(key, "/../"))
            VEC_PUSH(arena, &values, arena_strdup(arena, value));
    }
    return values;
}

/* Returns 1 if there are more. `first` is the first upload of the page before. */
static int abort_page(struct s3_session *session, struct arena *arena,
                      const char *prefix, const char **first, struct error *err)
{
    struct s3_call call = {"GET", .answer = "ListMultipartUploadsResult",
                           .query = arena_printf(arena, "prefix=%s&uploads=",
                                                 http_encode(arena, prefix, ""))};
    if (s3_call(session, &call, err) < 0)
        return error_wrap(err, "listing unfinished uploads");
    string_list keys = listed(arena, session, call.document, "Upload", "Key"),
                uploads = listed(arena, session, call.document, "Upload", "UploadId");
    bool has_more = text_equal(s3_text(call.document, "IsTruncated"), "true");
    if (uploads.count == 0 || text_equal(uploads.items[0], *first))
        return 0;
    *first = uploads.items[0];
    for (size_t i = 0; i < keys.count && keys.count == uploads.count; i++)
        if (s3_abort_upload(session, keys.items[i], uploads.items[i], err) < 0)
            return error_wrap(err, "aborting an upload");
    return has_more;
}

/* What is aborted leaves the list, so the next page is again the first. */
static int abort_uploads(struct s3_session *session, struct arena *arena,
                         const char *prefix, struct error *err)
{
    const char *first = "";
    int result = 1;
    for (int page = 0; result == 1 && page < MOST_UPLOAD_PAGES; page++)
        result = abort_page(session, arena, prefix, &first, err);
    return result < 0 ? -1 : 0;
}

static const char *md5_header(struct arena *arena, const char *body)
{
    uint8_t digest[MD5_DIGEST_SIZE];
    char text[BASE64_ENCODE_RAW_LENGTH(MD5_DIGEST_SIZE) + 1] = "";
    struct md5_ctx context;
    md5_init(&context);
    md5_update(&context, strlen(body), (const uint8_t *)body);
    md5_digest(&context, sizeof digest, digest);
    base64_encode_raw(text, sizeof digest, digest);
    return arena_printf(arena, "content-md5: %s", text);
}

static bool delete_together(struct s3_session *session, struct arena *arena,
                            const string_list *keys)
{
    struct buffer xml = {0};
    struct error ignored;
    buffer_puts(&xml, "<Delete><Quiet>true</Quiet>");
    VEC_EACH(key, keys) {
        buffer_puts(&xml, "<Object>");
        s3_add_element(&xml, "Key", *key);
        buffer_puts(&xml, "</Object>");
    }
    buffer_puts(&xml, "</Delete>");
    const char *body = buffer_finish(&xml, arena);
    struct s3_call call = {"POST", NULL,         "delete=",     md5_header(arena, body),
                           body,   strlen(body), "DeleteResult"};
    return s3_call(session, &call, &ignored) == 0 && !s3_text(call.document, "Error");
}

/* Some stores cannot delete many at once; and one by one, a refusal names its cause. */
static int delete_keys(struct s3_session *session, struct arena *arena,
                       const string_list *keys, struct error *err)
{
    if (keys->count == 0 || delete_together(session, arena, keys))
        return 0;
    VEC_EACH(key, keys) {
        struct s3_call call = {"DELETE", *key};
        if (s3_call(session, &call, err) < 0 && call.status != 404)
            return -1;
    }
    return 0;
}

/* Where a listing goes on: after the last key, or by the store's token. A page may have
 * no key and yet not be the last, as among the delete markers of a versioned bucket. */
struct cursor {
    struct buffer last, token;
    int empty_pages;
};

static const char *page_query(const struct s3_session *session, struct arena *arena,
                              const struct cursor *cursor)
{
    const char *home = http_encode(arena, session->home, "");
    if (cursor->token.length)
        return arena_printf(arena, "continuation-token=%s&list-type=2&prefix=%s",
                            http_encode(arena, cursor->token.data, ""), home);
    return arena_printf(arena, "list-type=2&prefix=%s%s%s", home,
                        cursor->last.length ? "&start-after=" : "",
                        cursor->last.length ? http_encode(arena, cursor->last.data, "")
                                            : "");
}

static bool advance(struct cursor *cursor, const string_list *keys, const char *token)
{
    if (keys->count ? strcmp(*VEC_LAST(keys), buffer_text(&cursor->last)) <= 0
                    : !*token || text_equal(token, buffer_text(&cursor->token)) ||
                          ++cursor->empty_pages > MOST_EMPTY_PAGES)
        return false;
    struct buffer *place = keys->count ? &cursor->last : &cursor->token;
    buffer_cut(&cursor->token, 0);
    buffer_cut(place, 0);
    buffer_puts(place, keys->count ? *VEC_LAST(keys) : token);
    return true;
}

/* Returns 1 if there are more. */
static int remove_page(struct s3_session *session, struct arena *arena,
                       struct cursor *cursor, struct error *err)
{
    struct s3_call call = {"GET", .answer = "ListBucketResult",
                           .query = page_query(session, arena, cursor)};
    if (s3_call(session, &call, err) < 0)
        return text_equal(call.code, "NoSuchBucket") ? 0 : -1;
    bool has_more = text_equal(s3_text(call.document, "IsTruncated"), "true");
    const char *token = s3_text(call.document, "NextContinuationToken");
    token = arena_strdup(arena, token ? token : "");
    string_list keys = listed(arena, session, call.document, "Contents", "Key");
    VEC_EACH(key, &keys)
        if (text_ends(*key, S3_UPLOADING) &&
            abort_uploads(
                session, arena,
                arena_strndup(arena, *key, strlen(*key) - strlen(S3_UPLOADING)),
                err) < 0)
            return -1;
    if (delete_keys(session, arena, &keys, err) < 0)
        return -1;
    if (!has_more)
        return 0;
    return advance(cursor, &keys, token)
               ? 1
               : error_set(err, "the store's list of objects does not advance");
}

int s3_remove_home(const struct storage_site *site, struct error *err)
{
    struct s3_session session;
    struct cursor cursor = {0};
    struct error ignored;
    int result = s3_open(&session, site, err) < 0 ? -1 : 1;
    while (result == 1) {
        struct arena arena = {0};
        result = remove_page(&session, &arena, &cursor, err);
        arena_release(&arena);
    }
    /* Two uploads of one key share a marker, which the first to finish takes away. */
    if (result == 0)
        abort_uploads(&session, &session.arena, session.home, &ignored);
    buffer_release(&cursor.last);
    buffer_release(&cursor.token);
    s3_close(&session);
    return result;
}
