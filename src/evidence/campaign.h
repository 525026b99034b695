/* SPDX-License-Identifier: Apache-2.0 */
/* What an evidence folder's journal says has happened. */
#pragma once

#include "base/map.h"
#include "base/process.h"
#include "evidence/journal.h"
#include "evidence/record.h"
#include "evidence/stage.h"

/* The layout of the folder, and the rules by which it is judged. */
enum { EVIDENCE_FORMAT = 1, RULES_VERSION = 1 };

#define CONTRACT_FILE "contract.yaml"
#define MANIFEST_FILE "manifest.json"
#define STREAM_FILE "stream.log"
#define INPUTS_FOLDER "inputs"
/* The stage folder of files that were imported without a stage. */
#define IMPORTED_STAGE "imported"

struct frozen_profile {
    const char *name, *sha256;
};

/* The contract as it stood from one entry on. The second and later are amendments. */
struct frozen_contract {
    int64_t sequence;
    const char *time, *sha256, *reason, *by;
    VEC(struct frozen_profile) profiles;
};

/* A stretch of a raw file: what one member of a task printed, or an imported file. */
struct output {
    const char *file; /* relative to the folder; NULL if there was no output */
    uint64_t offset, length;
    int64_t stdout_length; /* standard error follows it; -1 for an imported file */
    unsigned line;         /* lines in the file before it */
    const char *sha256;
    const char *tool; /* NULL to recognise it by content */
    const char *node;
    string_list labels;   /* key=value, known from the task */
    string_list asserted; /* key=value, supplied by a person */
    enum ending ending;
    int code;
    const char *cause; /* why it was lost */
};

struct stage_run {
    int64_t sequence;
    const char *path; /* STAGE/TIMESTAMP */
    const char *stage, *started;
    enum origin origin;
    bool is_reference;
    bool ended, abandoned;
    int64_t end_sequence;
    const char *manifest_sha256;
    json_t *details; /* the first part of its manifest */
};

/* One go at one case. */
struct attempt {
    int64_t sequence;
    struct stage_run *stage_run;
    const char *name; /* of the case */
    const char *started, *ended;
    string_list nodes;
    VEC(struct output) outputs;
    json_t *commands;
    size_t piece_count;
};

/* An output of a streamed task. It counts whether or not its attempt has ended, and is
 * kept apart from `outputs` since only its own tool may read it, with all the others.
 */
struct piece {
    int64_t sequence;
    const struct attempt *attempt;
    const char *time;
    struct output output;
};

enum note_kind {
    NOTE_COMMENT,
    NOTE_REPAIR,
    NOTE_BASELINE,
    NOTE_LEAVE_OUT,
    NOTE_FINDING,
    NOTE_CLOSE,
    NOTE_ATTESTATION,
    NOTE_REJOIN, /* of a node that could not be reached */
};
extern const char *const note_kind_names[];

/* Starts the notes that the runner adds between a run's end and its summary. */
#define LEFT_OUT_BY_GATE "it failed gate "

enum attested_result { ATTESTED_PASS, ATTESTED_FAIL, ATTESTED_OPEN };
extern const char *const attested_result_names[];

/* Something that a person, or the runner, put on record. */
struct note {
    int64_t sequence;
    enum note_kind kind;
    const char *time, *by, *text;
    string_list nodes; /* none means all */
    const char *stage; /* of a repair: the first that it affects; NULL for all */
    const char *id;    /* of a finding, a baseline, or the gate attested */
    const char *assignee;
    enum severity severity;
    enum attested_result result;
    const char *answers;   /* the contract's statement, as it read when attested */
    const char *transport; /* attested, where a log shows none */
    const char *attachment, *attachment_sha256;
};

/* A case that a stage was to run. */
struct planned_case {
    const char *stage, *name;
    bool settled; /* it has been finished since, or planned anew */
};

struct campaign {
    struct arena arena;
    const char *folder;
    const char *name; /* what messages call the folder */
    int64_t until;    /* the last entry that is replayed; 0 for all */
    struct journal journal;
    bool created, simulated;
    bool is_borrowed; /* all but its arena belongs to another */
    char updated[32]; /* the time of the last entry */
    const char
        *extract; /* the finding for which it was cut from another folder, or NULL */
    const char *damage; /* why the journal could not be read to its end, or NULL */
    VEC(struct frozen_contract) contracts;
    const char *waivers_sha256;
    VEC(struct stage_run *) stage_runs;
    VEC(struct attempt *) attempts;
    VEC(struct piece) pieces;
    VEC(struct note) notes;
    VEC(struct planned_case *) planned;
    int64_t command_sequence; /* where the last `run` began */
    const char *open_command; /* its key, while it has more to do */
    string_list not_run;      /* the stages that it ended without */
    struct map attempts_by_sequence, planned_by_name, left_out;
};

/* Whether a folder is, or once was, an evidence folder. */
bool campaign_is_folder(const char *path);
/* Replay a folder's journal. Damage is reported in the campaign; the error is for a
 * folder that this release must not judge. Release the campaign either way. */
int campaign_load(struct campaign *campaign, const char *folder, struct error *err);
/* In place of a replay, share what the folder's writer holds, if the journal there is
 * still what it wrote. Release the campaign before the writer's. */
bool campaign_borrow(struct campaign *campaign, const struct campaign *written);
/* campaign_load(), as the folder stood after one entry. */
int campaign_load_until(struct campaign *campaign, const char *folder, int64_t until,
                        struct error *err);
int campaign_apply(struct campaign *campaign, const json_t *json, struct error *err);
void campaign_release(struct campaign *campaign);

const char *campaign_path(struct campaign *campaign, const char *relative);
struct stage_run *campaign_stage_run(const struct campaign *campaign, const char *path);
/* The last entry that a run's summary.json has seen. */
int64_t campaign_summarized_at(const struct campaign *campaign,
                               const struct stage_run *run);
/* The run's last piece; and the piece of a file that holds a line. Or NULL. */
const struct piece *campaign_last_piece(const struct campaign *campaign,
                                        const struct stage_run *run);
const struct piece *campaign_piece_at(const struct campaign *campaign, const char *file,
                                      unsigned line);
/* Marks a node that was left out only because it could not be reached. */
#define LEFT_OUT_UNREACHABLE "unreachable"
/* The note by which a node is left out now, or NULL. */
const struct note *campaign_left_out(const struct campaign *campaign, const char *node);
/* Read a stored input, or an output, and check it against its hash. */
int campaign_read_input(struct campaign *campaign, const char *sha256,
                        struct buffer *out, struct error *err);
int campaign_read_output(struct campaign *campaign, const struct output *output,
                         struct buffer *out, struct error *err);

/* The journal's form of these. */
json_t *output_json(const struct output *output);
json_t *note_json(const struct note *note);
