/* SPDX-License-Identifier: Apache-2.0 */
#include "judge/judgement.h"

#include "base/files.h"

void judgement_release(struct judgement *judgement)
{
    judge_destroy(judgement->judge);
    contract_destroy(judgement->contract);
    campaign_release(&judgement->campaign);
    *judgement = (struct judgement){0};
}

int judgement_read_waivers(struct contract *contract, const char *path,
                           waiver_list *waivers, struct error *err)
{
    struct buffer text = {0};
    waiver_list read = {0};
    int result = path && (file_read_text(path, DOC_SIZE_LIMIT, &text, err) < 0 ||
                          waivers_parse(&contract->arena, path, buffer_text(&text),
                                        &read, err) < 0 ||
                          waivers_check(contract, &read, err) < 0)
                     ? -1
                     : 0;
    VEC_EACH(waiver, &read)
        VEC_PUSH(&contract->arena, waivers, *waiver);
    buffer_release(&text);
    return result;
}

static int read_loose(struct judge *judge, const struct labelling *labelling,
                      const string_list *paths, bool is_reference, struct error *err)
{
    struct sink sink = judge_sink(judge);
    loose_list files = {0};
    if (loose_find(judge_pool(judge), paths, labelling, &files, err) < 0)
        return -1;
    VEC_EACH(file, &files) {
        judge_add_file(judge, loose_name(file));
        if (loose_read(judge_pool(judge), file, is_reference, &sink, err) < 0)
            return -1;
    }
    return 0;
}

int judge_loose_files(struct judgement *judgement, const struct judge_request *request,
                      const string_list *paths, struct error *err)
{
    *judgement = (struct judgement){0};
    if (!request->contract)
        return error_set(err, "loose files need --contract; `shakedown init` writes "
                              "one, and `shakedown parse` shows what the files hold");
    struct judge_terms terms = {.date = request->date};
    if (!(terms.contract = judgement->contract =
              contract_load(request->contract, err)) ||
        judgement_read_waivers(judgement->contract, request->waivers, &terms.waivers,
                               err) < 0)
        return -1;
    judgement->judge = judge_create(&terms);
    struct labelling settings_only = {.settings = request->labelling.settings};
    if (read_loose(judgement->judge, &request->labelling, paths, false, err) < 0 ||
        read_loose(judgement->judge, &settings_only, &request->baselines, true, err) <
            0)
        return -1;
    judgement->verdict = judge_finish(judgement->judge);
    return 0;
}
