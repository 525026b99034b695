/* SPDX-License-Identifier: Apache-2.0 */
#include "evidence/task.h"

#include "base/text.h"

string_list task_words(struct arena *arena, const char *const *words)
{
    string_list list = {0};
    for (; *words; words++)
        VEC_PUSH(arena, &list, *words);
    return list;
}

string_list task_nodes(struct arena *arena, const struct task *task)
{
    string_list nodes = {0};
    VEC_EACH(member, &task->members)
        VEC_PUSH(arena, &nodes, member->node);
    list_append(arena, &nodes, &task->also_on);
    list_sort_unique(&nodes);
    return nodes;
}

const char *task_describe_command(struct arena *arena, const string_list *argv)
{
    string_list quoted = {0};
    VEC_EACH(word, argv)
        VEC_PUSH(arena, &quoted,
                 text_equal(*word, TASK_SELF) ? "shakedown"
                                              : text_shell_quote(arena, *word));
    return text_join(arena, &quoted, " ");
}
