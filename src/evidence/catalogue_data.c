/* SPDX-License-Identifier: Apache-2.0 */
/* The rows of the catalogue. */

#include "evidence/catalogue.h"
#include "evidence/lasting.h"

#define FACT BETTER_NEITHER, CLASS_COVERAGE
#define MORE BETTER_HIGHER, CLASS_PERFORMANCE
#define LESS BETTER_LOWER, CLASS_PERFORMANCE
#define FAULT BETTER_LOWER, CLASS_CORRECTNESS
#define EXTENT BETTER_HIGHER, CLASS_COVERAGE
#define SETBACK BETTER_LOWER, CLASS_RECOVERY

// clang-format off
const struct metric_info metric_table[] = {
#include "evidence/metrics/host.def"
#include "evidence/metrics/software.def"
#include "evidence/metrics/gpu.def"
#include "evidence/metrics/accelerators.def"
#include "evidence/metrics/network.def"
#include "evidence/metrics/cabling.def"
#include "evidence/metrics/stress.def"
#include "evidence/metrics/diagnostics.def"
#include "evidence/metrics/telemetry.def"

    {"rdma.bandwidth", "Gb/s", MORE, 0, "Average bandwidth between two ports"},
    {"rdma.latency", "us", LESS, 0, "Typical (median) latency"},
    {"rdma.wrong", "count", FAULT, METRIC_WRONG_DATA, "Words that arrived with a wrong value"},
    {"rdma.latency_mean", "us", LESS, 0, "Mean latency"},
    {"rdma.latency_tail", "us", LESS, 0, "Latency at a percentile"},

    #include "evidence/metrics/collectives.def"
#include "evidence/metrics/mpi.def"
#include "evidence/metrics/scheduler.def"

    #include "evidence/metrics/storage.def"
    #include "evidence/metrics/storage_peers.def"
    #include "evidence/metrics/contention.def"
    #include "evidence/metrics/training.def"
    #include "evidence/metrics/vllm.def"
    #include "evidence/metrics/retrieval.def"
    #include "evidence/metrics/inference.def"
    #include "evidence/metrics/drills.def"
    #include "evidence/metrics/soak.def"
    {NULL, NULL, FACT, 0, NULL},
};

const struct label_info label_table[] = {
    {"node", ROLE_PLACE, KIND_TEXT, LABEL_PRIVATE, "Host"},
    {"gpu", ROLE_PLACE, KIND_NUMBER, 0, "GPU index in its node, from 0"},
    {"rail", ROLE_PLACE, KIND_NUMBER, 0, "Rail, from 0"},
    {"device", ROLE_PLACE, KIND_TEXT, 0, "RDMA device, such as mlx5_0"},
    {"port", ROLE_PLACE, KIND_NUMBER, 0, "Port of that device"},
    {"nic", ROLE_PLACE, KIND_TEXT, 0, "Network interface"},
    {"pci", ROLE_PLACE, KIND_WORD, 0, "PCI address, such as 0000:19:00.0"},
    {"link", ROLE_PLACE, KIND_NUMBER, 0, "NVLink of a GPU, from 0"},
    {"peer", ROLE_PLACE, KIND_TEXT, LABEL_PRIVATE, "Host at the other end"},
    {"peer_gpu", ROLE_PLACE, KIND_NUMBER, 0, "GPU at the other end"},
    {"peer_rail", ROLE_PLACE, KIND_NUMBER, 0, "Rail at the other end, if it differs"},
    {"hosts", ROLE_PLACE, KIND_HOSTS, LABEL_PRIVATE, "All hosts of a collective"},
    {"rank", ROLE_PLACE, KIND_NUMBER, 0, "Rank in a job"},
    {"rack", ROLE_PLACE, KIND_TEXT, 0, "Rack of the node"},
    {"leaf", ROLE_PLACE, KIND_TEXT, 0, "Leaf group of the node"},
    {"domain", ROLE_PLACE, KIND_TEXT, 0, "Failure domain of the node"},
    {"switch", ROLE_PLACE, KIND_TEXT, 0, "Switch, by its name or GUID"},
    {"switch_port", ROLE_PLACE, KIND_NUMBER, 0, "Port of that switch"},
    {"peer_switch", ROLE_PLACE, KIND_TEXT, 0, "Switch at the other end"},

    {"op", ROLE_CONDITION, KIND_WORD, LABEL_COMPARED,
     "Collective (all_reduce, ...) or verb (write, read, send, atomic)"},
    {"size", ROLE_CONDITION, KIND_SIZE, LABEL_COMPARED, "Message size in bytes"},
    {"ranks", ROLE_CONDITION, KIND_NUMBER, LABEL_COMPARED, "Ranks in a collective"},
    {"nodes", ROLE_CONDITION, KIND_NUMBER, 0, "Nodes in a collective or job"},
    {"buffers", ROLE_CONDITION, KIND_WORD, 0, "out-of-place or in-place"},
    {"datatype", ROLE_CONDITION, KIND_WORD, 0, "Element type"},
    {"redop", ROLE_CONDITION, KIND_WORD, 0, "Reduction"},
    {"algorithm", ROLE_CONDITION, KIND_WORD, 0, "What NCCL_ALGO forced: ring, tree, ...; or default"},
    {"offload", ROLE_CONDITION, KIND_WORD, LABEL_COMPARED, "none, nvls or sharp"},
    {"memory", ROLE_CONDITION, KIND_WORD, LABEL_COMPARED, "host or gpu"},
    {"direction", ROLE_CONDITION, KIND_WORD, 0, 
     "one-way; both, added up; or opposed: one way while the other is loaded"},
    {"ports", ROLE_CONDITION, KIND_NUMBER, LABEL_COMPARED, "Ports added up, if several"},
    {"top_k", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Neighbours that a vector query asked for"},
    {"qps", ROLE_CONDITION, KIND_NUMBER, 0, "Queue pairs"},
    {"loopback", ROLE_CONDITION, KIND_FLAG, LABEL_COMPARED, "Both ends were one port"},
    {"percentile", ROLE_CONDITION, KIND_NUMBER, LABEL_COMPARED, "50, 99, ..."},
    {"tool", ROLE_CONDITION, KIND_WORD, 0, "What loaded a GPU: shakedown, dcgm, gpu-burn, ..."},
    {"method", ROLE_CONDITION, KIND_WORD, LABEL_COMPARED, "What copied: copy-engine or kernel"},
    {"measured", ROLE_CONDITION, KIND_WORD, 0, "A matrix's cells: one-at-a-time or together"},
    {"test", ROLE_CONDITION, KIND_WORD, 0, "Test of a diagnostic suite"},
    {"level", ROLE_CONDITION, KIND_NUMBER, 0, "Run level of that suite"},
    {"library", ROLE_CONDITION, KIND_WORD, 0, "Shared library: cuda, cublaslt, ..."},
    {"module", ROLE_CONDITION, KIND_TEXT, 0, "Kernel module"},
    {"setting", ROLE_CONDITION, KIND_TEXT, 0, "Name of a setting"},
    {"counter", ROLE_CONDITION, KIND_WORD, 0, "Name of a counter"},
    {"xid", ROLE_CONDITION, KIND_NUMBER, 0, "Code of an Xid or SXid event"},
    {"scheduler", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "slurm or kubernetes"},
    {"mechanism", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "What admits a gang: native, kueue, volcano or kai"},
    {"among", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Nodes that the scheduler was tested on"},
    {"tier", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Length of a training job: smoke, benchmark or sustained"},
    {"job", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Which training job: canary, sweep, full, data or recovery; which traffic: replay, search or drill; or fio's name for a job"},
    {"accelerator", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "What a training job ran on"},
    {"batch", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "What a sweep keeps fixed: per-gpu or global"},
    {"base_nodes", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Nodes of the job that scaling is measured from"},
    {"loader", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "cold, warm or synthetic"},
    {"step", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Training step, from 1"},
    {"second", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Time since a window, a storage test or an injection began"},
    {"restart", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "What a restore followed: stop, kill, failure, resize or tear"},
    {"part", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Part of a restore, of the training state, or of a course over time"},
    {"against", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "What a manifest was held against: nodes, sweep or baseline"},
    {"cause", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "What time went into"},
    {"layer", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Whose owner answers for that time"},
    {"protocol", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "How storage was reached: posix or s3"},
    {"statistic", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Of samples: least, median or most"},
    {"cache", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "cold or warm"},
    {"page_cache", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Whether a storage figure may be that of the client's memory: included or excluded"},
    {"block", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Bytes of one read or write"},
    {"pattern", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "sequential or random; or the extent of a fill"},
    {"concurrency", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Requests under way at once"},
    {"loop", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "open: requests were sent at a rate, whatever the server did; or closed"},
    {"model", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "The model that was served"},
    {"rate", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Requests a second that the client was to send"},
    {"folder", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Where small files were: shared or private"},
    {"load", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Work beside a collective: checkpoint, loader, both, compute, all or none"},
    {"party", ROLE_CONDITION, KIND_WORD, 0, "Who measured: supplier or buyer"},
    {"root", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "The folder, or /BUCKET/PREFIX, in which storage was tested"},
    {"lasting", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Whole seconds that a test of storage, or a drill's fault, was kept up"},
    {"drill", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Id of a failure drill"},
    {"traffic", ROLE_CONDITION, KIND_TEXT, LABEL_COMMON, "Digest of all that decides the requests to a service"},
    {"baseline", ROLE_CONDITION, KIND_TEXT, 0, "Name of a software build"},
    {"nccl_version", ROLE_CONDITION, KIND_TEXT, 0, "NCCL library of the run"},

    {"transport", ROLE_DETAIL, KIND_WORD, LABEL_PROVEN, "rdma, socket or local"},
    {"engine", ROLE_DETAIL, KIND_WORD, 0, "What tested a path: perftest, or our own verbs probe"},
    {"alone", ROLE_DETAIL, KIND_FLAG, 0, "No other test shared its nodes or leaves"},
    {"soak", ROLE_DETAIL, KIND_TEXT, LABEL_COMMON, "Name of a soak, which all its legs share"},
    {"round", ROLE_DETAIL, KIND_NUMBER, 0, "Round of a plan, from 1"},
    {"spans", ROLE_DETAIL, KIND_WORD, 0, "Which nodes a collective of ours took: node, pair, leaf, leaves, domain, some or all"},
    {"experiment", ROLE_CONDITION, KIND_TEXT, 0, "Marks a log of a collective that no limit counts: hunt, ..."},
    {"nccl_settings", ROLE_DETAIL, KIND_TEXT, LABEL_PROVEN, "NCCL's variables that were set, as NAME=VALUE with blanks between"},
    {"nvls", ROLE_DETAIL, KIND_WORD, LABEL_PROVEN, "Reduction in NVSwitch: used, available or off"},
    {"sharp", ROLE_DETAIL, KIND_WORD, LABEL_PROVEN, "Reduction in the fabric: used, available or off"},
    {"network", ROLE_DETAIL, KIND_TEXT, LABEL_PROVEN, "NCCL's name for the network"},
    {"gpudirect", ROLE_DETAIL, KIND_FLAG, LABEL_PROVEN, "Every channel used GPUDirect"},
    {"validated", ROLE_DETAIL, KIND_FLAG, LABEL_PROVEN, "The data was checked"},
    {"status", ROLE_DETAIL, KIND_WORD, LABEL_PROVEN, "ok, failed or incomplete"},
    {"origin", ROLE_DETAIL, KIND_WORD, LABEL_PROVEN,
     "measured, imported, attested, calculated or simulated"},
    {"out_of_bounds", ROLE_DETAIL, KIND_NUMBER, LABEL_PROVEN, "nccl-tests' own count"},
    {"gpus", ROLE_DETAIL, KIND_NUMBER, 0, "Distinct GPUs behind the ranks"},
    {"gpu_model", ROLE_DETAIL, KIND_TEXT, 0, "GPU of rank 0"},
    {"link_layer", ROLE_DETAIL, KIND_WORD, 0, "infiniband, ethernet or efa"},
    {"action", ROLE_DETAIL, KIND_WORD, 0, "What the vendor recommends after an event"},
    {"recall", ROLE_DETAIL, KIND_TEXT, LABEL_COMMON, "Recall, in percent, of the queries behind a latency"},
    {"measured_uncertainty", ROLE_DETAIL, KIND_TEXT, LABEL_COMMON, "A quantity, such as 0.4 ms, by which the value must clear a limit"},
    {"doubt", ROLE_DETAIL, KIND_TEXT, LABEL_COMMON, "Why an inference figure is only shown, and holds its gate"},
    {"less_than", ROLE_DETAIL, KIND_TEXT, LABEL_COMMON, "The lowest rate of a search that missed the gates, or unknown"},
    {"mtu", ROLE_DETAIL, KIND_NUMBER, 0, "Path MTU in bytes"},
    {"side", ROLE_DETAIL, KIND_WORD, 0, "client or server"},
    {"tool_version", ROLE_DETAIL, KIND_TEXT, 0, "Release of the tool"},
    {"printed_unit", ROLE_DETAIL, KIND_TEXT, 0, "What the tool's figures were in"},
    {"run", ROLE_DETAIL, KIND_TEXT, 0, "Your own name for a repeat"},
    {"repeat", ROLE_DETAIL, KIND_TEXT, 0, "The same"},
    {"attempt", ROLE_DETAIL, KIND_TEXT, 0, "The same"},
    {"time", ROLE_DETAIL, KIND_TEXT, 0, "When it was measured"},
    {"timestamp", ROLE_DETAIL, KIND_TEXT, 0, "The same"},
    {"date", ROLE_DETAIL, KIND_TEXT, 0, "The same"},
    {"note", ROLE_DETAIL, KIND_TEXT, 0, "A remark"},
    {"notes", ROLE_DETAIL, KIND_TEXT, 0, "The same"},
    {"comment", ROLE_DETAIL, KIND_TEXT, 0, "The same"},
    {"source", ROLE_DETAIL, KIND_TEXT, 0, "Raw file and line"},
    {"serial", ROLE_DETAIL, KIND_TEXT, LABEL_PRIVATE, "Serial number of the part"},
    {NULL, ROLE_DETAIL, KIND_TEXT, 0, NULL},
};
// clang-format on
