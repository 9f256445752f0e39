#include "depprof/process.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "depprof/description.h"

static const char *text_at(const ProcessRecord *process, uint32_t offset)
{
    return offset < process->text_size ? process->text + offset : "";
}

static uint32_t number(const char *field)
{
    return g_ascii_strtoull(field, NULL, 10);
}

static const char *intern_name(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    return g_intern_string(valid);
}

static SourcePlace place_in(const char *file, char *const *line_and_column)
{
    const char *path = strchr(file, '\t');
    return (SourcePlace){g_intern_string(path ? path + 1 : ""), number(line_and_column[0]),
                         number(line_and_column[1])};
}

static LoopId id_in(const char *file, char *const *line_and_column)
{
    g_autofree char *hash = g_strndup(file, strcspn(file, "\t"));
    return (LoopId){place_in(file, line_and_column), intern_name(hash)};
}

static bool read_fact(const char *line, const char *file, Loop *loop)
{
    g_auto(GStrv) fields = g_strsplit(line, "\t", 0);
    if (g_strv_length(fields) != FACT_FIELDS)
        return false;
    LoopVariable variable = {
        .name = intern_name(fields[FACT_FIELD_NAME]),
        .uses = number(fields[FACT_FIELD_USES]),
        .operators = number(fields[FACT_FIELD_OPERATORS]),
        .operand = intern_name(fields[FACT_FIELD_OPERAND]),
    };
    g_array_append_val(loop->variables, variable);
    Dependence dependence = {
        .kind = MIN(number(fields[FACT_FIELD_KIND]), DEPENDENCE_OUTPUT),
        .carried = variable.uses & USE_CARRIES_VALUE,
        .variable = variable.name,
        .source = place_in(file, fields + FACT_FIELD_SOURCE_LINE),
        .sink = place_in(file, fields + FACT_FIELD_SINK_LINE),
        .distance = variable.uses & USE_CARRIES_VALUE ? 1 : 0,
    };
    if (dependence.source.line)
        g_array_append_val(loop->dependences, dependence);
    return true;
}

static bool read_loop(ProcessRecord *process, ProcessLoop *loop, LoopRecord record)
{
    const char *file = text_at(process, record.file);
    const char *description = text_at(process, record.description);
    g_auto(GStrv) lines = g_strsplit(description, "\n", 0);
    g_auto(GStrv) fields = g_strsplit(lines[0] ?: "", "\t", 0);
    if (g_strv_length(fields) != LOOP_FIELDS || record.outer >= loop - process->loops)
        return false;
    *loop = (ProcessLoop){
        .record = record,
        .outer = record.outer ? &process->loops[record.outer] : NULL,
        .parents = g_ptr_array_new(),
        .depth = process->loops[record.outer].depth + 1,
        .is_implied = number(fields[LOOP_FIELD_IMPLIED]),
        .key = site_key(file, description),
        .evidence = loop_new(id_in(file, fields)),
        .elements = g_hash_table_new(NULL, NULL),
    };
    loop->evidence->calls = number(fields[LOOP_FIELD_CALLS]);
    loop->evidence->function = intern_name(fields[LOOP_FIELD_FUNCTION]);
    loop->evidence->hazards = number(fields[LOOP_FIELD_HAZARDS]);
    loop->evidence->obstacles = number(fields[LOOP_FIELD_OBSTACLES]);
    loop->evidence->culprit = intern_name(text_at(process, record.culprit));
    for (char **line = lines + 1; *line; line++)
        if (!read_fact(*line, file, loop->evidence))
            return false;
    loop->facts = loop->evidence->variables->len;
    return loop->depth <= MAX_LEXICAL_DEPTH;
}

void process_read_listing(const char *listing, RunEvidence *evidence)
{
    const char *end = listing;
    while (*end && *end != '\n')
        end = strchrnul(end, '\n') + !!strchr(end, '\n');
    if (!*end)
        return;
    LoopId id = id_in(end + 1, (char *[]){"0", "0"});
    g_array_append_val(evidence->sources, ((SourceVersion){id.place.file, id.hash}));
    g_autofree char *text = g_strndup(listing, end - listing);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "\t", 0);
        if (g_strv_length(fields) != INSTANCE_FIELDS)
            continue;
        id.place.line = number(fields[INSTANCE_FIELD_LINE]);
        id.place.column = number(fields[INSTANCE_FIELD_COLUMN]);
        Loop *loop = loops_find(evidence->loops, &id);
        if (loop)
            loop_note_instance(loop, intern_name(fields[INSTANCE_FIELD_FUNCTION]), false);
    }
}

static ProcessSite *view_as_argument(ProcessSite *site, const ProcessSite *argument)
{
    const uint32_t of_variable =
        SITE_NAMED | SITE_STATIC | SITE_REFERENCE | SITE_REGULAR | SITE_LARGE | SITE_DESCRIPTOR;
    ProcessSite *view = g_memdup2(argument, sizeof *argument);
    view->original = site;
    view->record.traits =
        (site->record.traits & ~of_variable) | (argument->record.traits & of_variable);
    view->record.argument = site->record.argument;
    view->place = site->place;
    view->read_place = site->read_place;
    view->step = g_intern_string(NO_OPERAND);
    view->as_argument = NULL;
    return view;
}

static bool read_site(ProcessRecord *process, ProcessSite *site, SiteRecord record)
{
    const char *file = text_at(process, record.file);
    const char *description = text_at(process, record.description);
    g_auto(GStrv) fields = g_strsplit(description, "\t", 0);
    if (g_strv_length(fields) != SITE_FIELDS || record.region >= REGIONS ||
        MAX(record.home, record.caller) >= process->loops_end - process->loops ||
        record.argument >= site - process->sites)
        return false;
    g_autofree char *name =
        g_strconcat(record.traits & SITE_NAMED ? "" : "*", fields[SITE_FIELD_NAME], NULL);
    *site = (ProcessSite){
        .record = record,
        .original = site,
        .home = record.home ? &process->loops[record.home] : NULL,
        .caller = record.caller ? &process->loops[record.caller] : NULL,
        .place = place_in(file, fields + SITE_FIELD_LINE),
        .read_place = place_in(file, fields + SITE_FIELD_READ_LINE),
        .name = intern_name(name),
        .element = intern_name(fields[SITE_FIELD_ELEMENT]),
        .whole = intern_name(fields[SITE_FIELD_WHOLE]),
        .step = intern_name(fields[SITE_FIELD_STEP]),
        .scope = number(fields[SITE_FIELD_SCOPE]),
        .reach = number(fields[SITE_FIELD_REACH]),
        .varies = number(fields[SITE_FIELD_VARIES]),
        .key = site_key(file, description),
        .mixed_edges = g_ptr_array_new(),
    };
    if (record.argument)
        site->as_argument = view_as_argument(site, &process->sites[record.argument]);
    return true;
}

static bool read_edge(ProcessRecord *process, GraphEdge record)
{
    uint32_t source = edge_key_id(record.key, 0), sink = edge_key_id(record.key, KEY_SINK_SHIFT);
    uint32_t loop = edge_key_id(record.key, KEY_LOOP_SHIFT);
    size_t loop_count = process->loops_end - process->loops;
    size_t site_count = process->sites_end - process->sites;
    if (loop >= loop_count || sink >= site_count || source >= (sink ? site_count : loop_count))
        return false;
    if (!sink) {
        if (loop && source)
            g_ptr_array_add(process->loops[loop].parents, &process->loops[source]);
        return true;
    }
    ProcessEdge edge = {
        .record = record,
        .source = source ? &process->sites[source] : NULL,
        .sink = &process->sites[sink],
        .loop = loop ? &process->loops[loop] : NULL,
        .kind = record.key >> KEY_KIND_SHIFT & 3,
        .carried = loop && record.key >> KEY_CARRIED_SHIFT & 1,
    };
    g_array_append_val(process->edges, edge);
    return true;
}

/* The loop was active when the process exited, crashed or was killed. */
static bool end_entry(ProcessRecord *process, LoopFrame frame)
{
    if (frame.loop >= process->loops_end - process->loops)
        return false;
    frame.work_before = MIN(frame.work_before, process->work);
    process->work +=
        loop_count_entry(&process->loops[frame.loop].record, &frame, EXIT_EARLY, process->work);
    return true;
}

static uint64_t fingerprint(const ProcessLoop *loop)
{
    uint64_t facts[] = {loop->key, loop->record.entries, loop->record.iterations,
                        loop->record.work};
    return loop->record.entries ? XXH3_64bits(facts, sizeof facts) : 0;
}

ProcessRecord *process_record_new(const Record *record)
{
    /* In the order in which they refer to each other, should the process be adding to them. */
    uint32_t slots = record->edge_slots, depth = record->depth;
    if (record->magic != RECORD_MAGIC || slots > MAX_EDGE_SLOTS || depth >= MAX_FRAMES)
        return NULL;
    g_autofree GraphEdge *edges = g_memdup2(record->edges + slots, slots * sizeof *edges);
    uint32_t site_count = record->site_count, loop_count = record->loop_count;
    uint32_t text_size = record->text_size;
    if (!site_count || site_count > MAX_SITES || !loop_count || loop_count > MAX_LOOPS ||
        !text_size || text_size > MAX_TEXT)
        return NULL;

    g_autoptr(ProcessRecord) process = g_new(ProcessRecord, 1);
    *process = (ProcessRecord){
        .work = record->work,
        .checks = record->checks,
        .slice = record->slice,
        .hit_limit = record->hit_limit,
        .left_plan = record->left_plan,
        .was_quiet = record->was_quiet,
        .loops = g_new0(ProcessLoop, loop_count),
        .sites = g_new0(ProcessSite, site_count),
        .edges = g_array_new(false, false, sizeof(ProcessEdge)),
        .listings = g_ptr_array_new(),
        .text = g_memdup2(record->text, text_size),
        .text_size = text_size,
    };
    process->loops_end = process->loops + loop_count;
    process->sites_end = process->sites + site_count;
    process->text[text_size - 1] = '\0';
    for (size_t slot = 0; slot < MAX_SOURCES; slot++)
        if (record->sources[slot])
            g_ptr_array_add(process->listings, (char *)text_at(process, record->sources[slot]));
    bool valid = true;
    for (uint32_t id = 1; valid && id < loop_count; id++)
        valid = read_loop(process, &process->loops[id], record->loops[id]);
    for (uint32_t id = 1; valid && id < site_count; id++)
        valid = read_site(process, &process->sites[id], record->sites[id]);
    for (uint32_t slot = 0; valid && slot < slots; slot++)
        valid = read_edge(process, edges[slot]);
    for (; valid && depth > 0; depth--)
        valid = end_entry(process, record->frames[depth]);
    for (uint32_t id = 1; id < loop_count; id++)
        process->fingerprint += fingerprint(&process->loops[id]);
    return valid ? g_steal_pointer(&process) : NULL;
}

void process_record_free(ProcessRecord *process)
{
    if (!process)
        return;
    for (ProcessLoop *loop = process->loops; loop < process->loops_end; loop++) {
        loop_free(loop->evidence);
        g_clear_pointer(&loop->parents, g_ptr_array_unref);
        g_clear_pointer(&loop->elements, g_hash_table_unref);
    }
    for (ProcessSite *site = process->sites; site < process->sites_end; site++) {
        g_free(site->as_argument);
        g_clear_pointer(&site->mixed_edges, g_ptr_array_unref);
    }
    g_free(process->loops);
    g_free(process->sites);
    g_array_unref(process->edges);
    g_ptr_array_unref(process->listings);
    g_free(process->text);
    g_free(process);
}

bool processes_visit(const char *folder, void (*visit)(ProcessRecord *, void *), void *data,
                     GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(folder, 0, error);
    if (!directory)
        return false;
    for (const char *name; (name = g_dir_read_name(directory));) {
        if (!g_str_has_prefix(name, RECORD_PREFIX))
            continue;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
        if (!file)
            return false;
        const Record *record = (const Record *)g_mapped_file_get_contents(file);
        bool is_whole = g_mapped_file_get_length(file) == sizeof *record;
        /* It ended before it could begin. */
        if (!record || (is_whole && !record->magic))
            continue;
        g_autoptr(ProcessRecord) process = is_whole ? process_record_new(record) : NULL;
        if (!process)
            return fail(error, "the program has damaged its dependence profile; check it for wild "
                               "writes with -fsanitize=address");
        char *end = NULL;
        uid_t owner = g_ascii_strtoull(name + strlen(RECORD_PREFIX), &end, 10);
        process->owner = *end == '-' ? owner : geteuid();
        visit(process, data);
    }
    return true;
}
