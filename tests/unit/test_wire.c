/* SPDX-License-Identifier: Apache-2.0 */
/* A conversation survives a stream that loses, repeats and garbles lines. */

#include "unit.h"

#include "base/map.h"
#include "evidence/wire.h"

/* Deliver what `from` has to say. One line in `faults` is harmed; 0 means none. */
static void deliver(struct link *from, struct link *to, uint64_t *random,
                    unsigned faults)
{
    struct buffer stream = {0};
    struct line_reader reader = {0};
    buffer_puts(&stream, "a banner without its newline");
    link_write_frames(from, &stream, true);
    const char *at = stream.data, *line;
    for (size_t left = stream.length; (line = line_reader_next(&reader, &at, &left));) {
        struct frame frame;
        *random = hash_bytes(*random, "", 0);
        unsigned harm = faults ? (unsigned)(*random % (3ULL * faults)) : 3;
        if (harm == 0)
            reader.line[(*random >> 16) % strlen(line)] ^= 1;
        for (int copies = harm == 1   ? 0
                          : harm == 2 ? 2
                                      : 1;
             copies && frame_parse(line, &frame); copies--)
            link_accept(to, &frame);
    }
    buffer_release(&stream);
}

static void converse(unsigned faults)
{
    struct link sender = {.address = "n1"}, receiver = {.address = "n1"};
    static char body[300000];
    uint64_t random = faults;
    int arrived = 0;
    for (size_t i = 0; i < sizeof body; i++)
        body[i] = (char)hash_bytes(i, "", 0);
    for (int id = 0; id < 20; id++)
        link_send(&sender, json_pack("{si}", "id", id), body,
                  id == 7 ? sizeof body : (size_t)id * 100);
    for (int round = 0; round < 5000 && link_is_waiting(&sender); round++) {
        const char *bytes;
        size_t length;
        deliver(&sender, &receiver, &random, faults);
        for (json_t *message; (message = link_receive(&receiver, &bytes, &length));
             arrived++) {
            assert_int_equal(json_get_integer(message, "id", -1), arrived);
            assert_int_equal(length,
                             arrived == 7 ? sizeof body : (size_t)arrived * 100);
            assert_true(length == 0 || memcmp(bytes, body, length) == 0);
            json_decref(message);
        }
        deliver(&receiver, &sender, &random, faults);
        link_rewind(&sender);
    }
    assert_int_equal(arrived, 20);
    assert_false(link_is_waiting(&sender));
    link_reset(&sender);
    link_reset(&receiver);
}

UNIT_TEST(messages_arrive_whole_once_and_in_order)
{
    converse(0);
    converse(10);
    converse(50);
}

UNIT_TEST(a_frame_fits_sruns_buffer_with_the_longest_name)
{
    char name[WIRE_ADDRESS_LIMIT + 1] = "", body[4 * WIRE_PAYLOAD] = "";
    memset(name, 'n', WIRE_ADDRESS_LIMIT);
    struct link link = {.address = name, .session = UINT64_MAX, .received = UINT64_MAX};
    struct buffer stream = {0};
    link_send(&link, json_object(), body, sizeof body);
    link_write_frames(&link, &stream, false);
    assert_in_range(strcspn(stream.data, "\n"), WIRE_PAYLOAD, WIRE_LINE_LIMIT);
    buffer_release(&stream);
    link_reset(&link);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_arrive_whole_once_and_in_order),
        cmocka_unit_test(a_frame_fits_sruns_buffer_with_the_longest_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
