/* SPDX-License-Identifier: Apache-2.0 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tools/host/lspci.h"

#define HEX "0123456789abcdef"

/* What one device's lines say beyond what the tree keeps. */
struct lspci_record {
    struct pci_device *device;
    size_t indent;
    const char *vendor; /* the start of its name, or its number */
    int secondary_bus;
    bool has_details, is_flat; /* pasting took their indentation */
    bool has_status; /* a line that lspci always prints, and nobody greps for */
    bool has_extended, has_acs, link_is_up, has_ended;
    unsigned last_line;
};

struct named {
    const char *name;
    int number;
};

static const struct named classes[] = {
    {"Ethernet controller", 0x0200},
    {"Infiniband controller", 0x0207},
    {"Network controller", 0x0280},
    {"VGA compatible controller", 0x0300},
    {"3D controller", 0x0302},
    {"Display controller", 0x0380},
    {"Host bridge", 0x0600},
    {"PCI bridge", PCI_CLASS_BRIDGE},
    {"Bridge", 0x0680},
    {"Processing accelerators", 0x1200},
    {NULL, -1},
};

static const struct named vendors[] = {
    {"NVIDIA", VENDOR_NVIDIA},
    {"Advanced Micro Devices, Inc. [AMD/ATI]", VENDOR_AMD},
    {"Mellanox", VENDOR_MELLANOX},
    {"Amazon.com", 0x1d0f},
    {"Red Hat", 0x1b36},
    {"VMware", 0x15ad},
    {"Microsoft", 0x1414},
    {"Google", 0x1ae0},
    {NULL, -1},
};

static int number_of(const struct named *table, const char *text)
{
    while (table->name && !text_starts(text, table->name))
        table++;
    return table->number;
}

static int hex_id(const char *text)
{
    return strspn(text, HEX) == 4 ? (int)strtol(text, NULL, 16) : -1;
}

/* "ADDRESS CLASS: NAME". Returns where the class starts, or NULL. */
static const char *split_heading(const char *text, struct pci_address *address,
                                 const char **name)
{
    size_t length = pci_address_scan(text, address);
    if (!length || text[length - 2] != '.' || !char_is_space(text[length]))
        return NULL;
    const char *class = text_skip_space(text + length), *colon = strchr(class, ':');
    if (!colon || colon[1] != ' ' || colon - class < 4 || colon - class > 60 ||
        !char_is_alnum(*class))
        return NULL;
    *name = text_skip_space(colon + 1);
    return class;
}

bool lspci_is_heading(const char *text)
{
    struct pci_address address;
    const char *name;
    return split_heading(text_skip_space(text), &address, &name);
}

/* -n prints "0302: 10de:2330", and -nn puts both in brackets after the names. */
static void read_heading(struct lspci_record *record, const char *class,
                         const char *name)
{
    struct pci_device *device = record->device;
    const char *end = strchr(class, ':');
    end -= end[-1] == ']';
    device->class = end - class >= 4 ? hex_id(end - 4) : -1;
    if (device->class < 0)
        device->class = number_of(classes, class);
    device->vendor = number_of(vendors, name);
    if (strstr(name, "Elastic Fabric Adapter"))
        device->product = 0xefa0;
    else if (strstr(name, " Device "))
        device->product = hex_id(text_after(name, " Device "));
    record->vendor = name;
    for (const char *colon = name; (colon = strchr(colon, ':')); colon++) {
        if (colon - name >= 4 && hex_id(colon - 4) >= 0 && hex_id(colon + 1) >= 0) {
            record->vendor = colon - 4;
            device->vendor = hex_id(colon - 4);
            device->product = hex_id(colon + 1);
        }
    }
    device->is_dead = strstr(name, "(rev ff)");
    if (strstr(name, "Virtual Function"))
        device->now.width = 0;
}

static int small_number(const char *text, const char *marker)
{
    int64_t number = integer_after(text, marker);
    return number > 65536 ? -1 : (int)number;
}

static struct pci_link read_link(const char *text)
{
    return (struct pci_link){pci_generation(text_after(text, "Speed ")),
                             small_number(text, "Width x")};
}

static void read_acs(struct pci_device *device, const char *text)
{
    if (strstr(text, "ReqRedir+") || strstr(text, "CmpltRedir+"))
        device->acs = ACS_REDIRECTS;
    else if (strstr(text, "ReqRedir-") && strstr(text, "CmpltRedir-"))
        device->acs = ACS_DIRECT;
}

/* Returns false for a line that the device has had before. */
static bool read_detail(struct lspci_record *record, const char *text)
{
    struct pci_device *device = record->device;
    bool is_new = true;
    if (text_starts(text, "Control:") || text_starts(text, "Flags:")) {
        record->has_status = true;
        if (strstr(text, "NUMA node "))
            device->numa_node = small_number(text, "NUMA node ");
    } else if (text_starts(text, "NUMA node:")) {
        device->numa_node = small_number(text, ":");
    } else if (text_starts(text, "Bus:") && strstr(text, "secondary=")) {
        record->secondary_bus =
            (int)(strtoul(text_after(text, "secondary="), NULL, 16) & 0xff);
    } else if (text_starts(text, "Capabilities:")) {
        record->has_extended |= strstr(text, "[100 v") != NULL;
        record->has_acs |= strstr(text, "Access Control Services") != NULL;
    } else if (text_starts(text, "LnkCap:")) {
        is_new = device->best.width < 0;
        device->best = read_link(text);
    } else if (text_starts(text, "LnkSta:")) {
        is_new = device->now.width <= 0;
        device->now = read_link(text);
    } else if (text_starts(text, "ACSCtl:")) {
        is_new = device->acs == ACS_UNREAD;
        record->has_acs = true;
        read_acs(device, text);
    } else if (text_starts(text, "MaxPayload ")) {
        device->max_payload = small_number(text, "MaxPayload");
        device->max_read_request = small_number(text, "MaxReadReq");
    } else if (text_starts(text, "RlxdOrd")) {
        device->relaxed_ordering = text_starts(text, "RlxdOrd+");
    }
    record->link_is_up |= strstr(text, "DLActive+") != NULL;
    record->has_ended = text_starts(text, "Kernel driver in use:") ||
                        text_starts(text, "Kernel modules:");
    return is_new;
}

struct parser {
    struct arena *arena;
    lspci_listings listings;
    struct lspci_listing *listing; /* NULL between two */
    struct lspci_record *record;   /* NULL unless details may follow */
};

static void note_damage(struct lspci_listing *listing, unsigned line,
                        const char *damage)
{
    if (!listing->damage) {
        listing->damage = damage;
        listing->damage_line = line;
    }
}

static void begin_record(struct parser *parser, const struct log_line *line)
{
    struct pci_address address;
    const char *text = text_skip_space(line->text), *name = "",
               *class = split_heading(text, &address, &name);
    /* lspci sorts by address, so one that is no higher starts another command's list.
     */
    if (parser->listing &&
        pci_address_order(address) <=
            pci_address_order((*VEC_LAST(&parser->listing->records))->device->address))
        parser->listing = NULL;
    else if (parser->record)
        parser->record->has_ended = true;
    if (!parser->listing) {
        parser->listing = ARENA_NEW(parser->arena, struct lspci_listing);
        parser->listing->tree.arena = parser->arena;
        VEC_PUSH(parser->arena, &parser->listings, parser->listing);
    }
    parser->record = ARENA_NEW(parser->arena, struct lspci_record);
    *parser->record = (struct lspci_record){
        pci_enter(&parser->listing->tree, address, line->number),
        (size_t)(text - line->text), .secondary_bus = -1, .last_line = line->number};
    read_heading(parser->record, class, name);
    VEC_PUSH(parser->arena, &parser->listing->records, parser->record);
}

static bool starts_details(const char *text)
{
    static const char *const first_keys[] = {
        "Subsystem:", "Control:", "Flags:", "DeviceName:", "Physical Slot:"};
    for (size_t i = 0; i < COUNT_OF(first_keys); i++)
        if (text_starts(text, first_keys[i]))
            return true;
    return false;
}

static void read_line(struct parser *parser, const struct log_line *line)
{
    struct lspci_record *record = parser->record;
    const char *text = text_skip_space(line->text);
    bool is_indented = record && (size_t)(text - line->text) > record->indent;
    if (text_starts(text, "pcilib:") || text_starts(text, "lspci:"))
        return; /* its complaints, from standard error */
    if (lspci_is_heading(text)) {
        begin_record(parser, line);
    } else if (strstr(text, "lspci")) { /* a prompt */
        parser->listing = NULL;
        parser->record = NULL;
    } else if (record && !*text) {
        record->has_ended = true;
        parser->record = record->is_flat || !record->has_details ? NULL : record;
    } else if (record && (is_indented || record->is_flat ||
                          (!record->has_details && starts_details(text)))) {
        record->is_flat |= !is_indented;
        record->has_details = true;
        record->last_line = line->number;
        if (strstr(text, "Device Serial Number "))
            parser->listing->serials +=
                hash_text(0, text_after(text, "Serial Number "));
        if (!read_detail(record, text))
            note_damage(parser->listing, line->number, "two devices' lines are mixed");
    } else {
        parser->record = NULL;
    }
}

/* lspci prints no end mark. But a port whose link is up has a device below it, which
 * would have come later; unless devices were left out all along. */
static void look_for_a_cut(struct lspci_listing *listing, const struct map *buses)
{
    const struct lspci_record *last = *VEC_LAST(&listing->records);
    bool ends_early = false, has_holes = false;
    VEC_EACH(each, &listing->records) {
        struct pci_address below = {(*each)->device->address.domain,
                                    (unsigned)(*each)->secondary_bus};
        if (!(*each)->link_is_up || (*each)->secondary_bus <= 0 ||
            map_find(buses, &below, sizeof below))
            continue;
        bool is_later =
            pci_address_order(below) > pci_address_order(last->device->address);
        ends_early |= is_later;
        has_holes |= !is_later;
    }
    if (!listing->has_one_slot && ends_early &&
        (!has_holes || last->device->class == PCI_CLASS_BRIDGE))
        note_damage(listing, last->last_line,
                    "it ends before the devices below a bridge");
    if (!last->has_ended && listing->records.items[0]->has_status)
        note_damage(listing, last->last_line, "it ends inside a device");
}

static void finish(struct arena *arena, struct lspci_listing *listing)
{
    const struct lspci_record *first = listing->records.items[0];
    struct map bridges = {0}, buses = {0};
    listing->has_all_details = listing->has_one_vendor = listing->has_one_slot = true;
    VEC_EACH(each, &listing->records) {
        struct lspci_record *record = *each;
        struct pci_device *device = record->device;
        struct pci_address bus = {device->address.domain, device->address.bus},
                           below = {bus.domain, (unsigned)record->secondary_bus};
        map_entry(arena, &buses, &bus, sizeof bus)->value = device;
        pci_attach(device, map_find(&bridges, &bus, sizeof bus));
        if (record->secondary_bus > 0)
            map_entry(arena, &bridges, &below, sizeof below)->value = device;
        /* A bridge without the capability cannot redirect. */
        if (record->has_status && record->has_extended && record->has_ended &&
            !record->has_acs)
            device->acs = ACS_DIRECT;
        listing->has_details |= record->has_details;
        listing->has_all_details &= record->has_status || device->is_dead;
        listing->has_one_vendor &= strncmp(record->vendor, first->vendor, 4) == 0;
        listing->has_one_slot &= pci_address_order(device->address) >> 3 ==
                                 pci_address_order(first->device->address) >> 3;
    }
    look_for_a_cut(listing, &buses);
    pci_settle(&listing->tree);
}

lspci_listings lspci_parse(struct arena *arena, const struct log_line *lines,
                           size_t count)
{
    struct parser parser = {arena};
    for (size_t i = 0; i < count; i++)
        read_line(&parser, &lines[i]);
    VEC_EACH(listing, &parser.listings)
        finish(arena, *listing);
    return parser.listings;
}
