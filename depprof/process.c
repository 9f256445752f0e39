#include "depprof/process.h"

#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "depprof/description.h"

typedef struct {
    const Record *record;
    char *text;
    uint32_t text_size;
    ProcessRecord *process;
} Reader;

static const char *text_at(const Reader *reader, uint32_t offset)
{
    return offset < reader->text_size ? reader->text + offset : "";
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

static bool read_loop(const Reader *reader, uint32_t id)
{
    ProcessLoop *loop = &g_array_index(reader->process->loops, ProcessLoop, id);
    loop->record = reader->record->loops[id];
    const char *file = text_at(reader, loop->record.file);
    const char *description = text_at(reader, loop->record.description);
    g_auto(GStrv) lines = g_strsplit(description, "\n", 0);
    g_auto(GStrv) fields = g_strsplit(lines[0] ?: "", "\t", 0);
    if (g_strv_length(fields) != LOOP_FIELDS || loop->record.outer >= id)
        return false;
    if (loop->record.outer)
        loop->outer = &g_array_index(reader->process->loops, ProcessLoop, loop->record.outer);
    loop->depth = loop->outer ? loop->outer->depth + 1 : 1;
    loop->key = site_key(file, description);
    loop->is_implied = number(fields[LOOP_FIELD_IMPLIED]);

    loop->evidence = loop_new(id_in(file, fields));
    loop->evidence->calls = number(fields[LOOP_FIELD_CALLS]);
    loop->evidence->function = intern_name(fields[LOOP_FIELD_FUNCTION]);
    loop->evidence->hazards = number(fields[LOOP_FIELD_HAZARDS]);
    loop->evidence->obstacles = number(fields[LOOP_FIELD_OBSTACLES]);
    loop->evidence->culprit = intern_name(text_at(reader, loop->record.culprit));
    for (char **line = lines + 1; *line; line++)
        if (!read_fact(*line, file, loop->evidence))
            return false;
    loop->facts = loop->evidence->variables->len;
    return loop->depth <= MAX_LEXICAL_DEPTH;
}

static void read_listing(const char *listing, ProcessRecord *process)
{
    const char *end = listing;
    while (*end && *end != '\n')
        end = strchrnul(end, '\n') + !!strchr(end, '\n');
    if (!*end)
        return;
    LoopId source = id_in(end + 1, (char *[]){"0", "0"});
    g_array_append_val(process->sources, source);
    g_autofree char *text = g_strndup(listing, end - listing);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "\t", 0);
        if (g_strv_length(fields) != INSTANCE_FIELDS)
            continue;
        LoopInstance instance = {source, intern_name(fields[INSTANCE_FIELD_FUNCTION])};
        instance.loop.place.line = number(fields[INSTANCE_FIELD_LINE]);
        instance.loop.place.column = number(fields[INSTANCE_FIELD_COLUMN]);
        g_array_append_val(process->instances, instance);
    }
}

static void read_variable(ProcessSite *site, char *const *fields)
{
    site->name = intern_name(fields[SITE_FIELD_NAME]);
    site->scope = number(fields[SITE_FIELD_SCOPE]);
    site->reach = number(fields[SITE_FIELD_REACH]);
    site->varies = number(fields[SITE_FIELD_VARIES]);
    site->element = intern_name(fields[SITE_FIELD_ELEMENT]);
    site->whole = intern_name(fields[SITE_FIELD_WHOLE]);
}

static ProcessSite *view_as_argument(const ProcessSite *site, const ProcessSite *argument)
{
    const uint32_t of_variable =
        SITE_NAMED | SITE_STATIC | SITE_REFERENCE | SITE_REGULAR | SITE_LARGE | SITE_DESCRIPTOR;
    ProcessSite *view = g_memdup2(argument, sizeof *argument);
    view->id = site->id;
    view->record.traits =
        (site->record.traits & ~of_variable) | (argument->record.traits & of_variable);
    view->record.argument = site->record.argument;
    view->place = site->place;
    view->read_place = site->read_place;
    view->step = g_intern_string(NO_OPERAND);
    view->as_argument = NULL;
    return view;
}

static bool read_site(const Reader *reader, uint32_t id)
{
    const ProcessRecord *process = reader->process;
    ProcessSite *site = &g_array_index(process->sites, ProcessSite, id);
    SiteRecord record = reader->record->sites[id];
    const char *file = text_at(reader, record.file);
    const char *description = text_at(reader, record.description);
    g_auto(GStrv) fields = g_strsplit(description, "\t", 0);
    if (g_strv_length(fields) != SITE_FIELDS || record.home >= process->loops->len ||
        record.caller >= process->loops->len || record.argument >= id || record.region >= REGIONS)
        return false;
    read_variable(site, fields);
    site->id = id;
    site->record = record;
    site->home = record.home ? &g_array_index(process->loops, ProcessLoop, record.home) : NULL;
    site->caller =
        record.caller ? &g_array_index(process->loops, ProcessLoop, record.caller) : NULL;
    if (!(record.traits & SITE_NAMED)) {
        g_autofree char *target = g_strconcat("*", site->name, NULL);
        site->name = g_intern_string(target);
    }
    site->place = place_in(file, fields + SITE_FIELD_LINE);
    site->read_place = place_in(file, fields + SITE_FIELD_READ_LINE);
    site->step = intern_name(fields[SITE_FIELD_STEP]);
    site->key = site_key(file, description);
    if (record.argument)
        site->as_argument =
            view_as_argument(site, &g_array_index(process->sites, ProcessSite, record.argument));
    return true;
}

static bool read_edge(ProcessRecord *process, SiteEdge record)
{
    uint32_t source = record.key % MAX_SITES, sink = (record.key >> KEY_SINK_SHIFT) % MAX_SITES;
    uint32_t loop = (record.key >> KEY_LOOP_SHIFT) % MAX_SITES;
    const ProcessLoop *loops = (const ProcessLoop *)process->loops->data;
    const ProcessSite *sites = (const ProcessSite *)process->sites->data;
    if (loop >= process->loops->len || sink >= process->sites->len ||
        source >= (sink ? process->sites : process->loops)->len)
        return false;
    if (!sink) {
        if (loop && source)
            g_array_append_vals(process->nestings, &(Nesting){loops + loop, loops + source}, 1);
        return true;
    }
    ProcessEdge edge = {
        .record = record,
        .source = source ? sites + source : NULL,
        .sink = sites + sink,
        .loop = loop ? loops + loop : NULL,
        .kind = record.key >> KEY_KIND_SHIFT & 3,
        .carried = loop && record.key >> KEY_CARRIED_SHIFT & 1,
    };
    g_array_append_val(process->edges, edge);
    return true;
}

/* These were active when the process exited, crashed or was killed. */
static bool end_active_loops(const Record *record, uint32_t depth, ProcessRecord *process)
{
    for (; depth > 0; depth--) {
        LoopFrame frame = record->frames[depth];
        if (frame.loop >= process->loops->len)
            return false;
        frame.work_before = MIN(frame.work_before, process->work);
        process->work += count_entry(&g_array_index(process->loops, ProcessLoop, frame.loop).record,
                                     &frame, EXIT_EARLY, process->work);
    }
    return true;
}

static GArray *zeroed_array(size_t item_size, size_t count)
{
    return g_array_set_size(g_array_sized_new(false, true, item_size, count), count);
}

ProcessRecord *process_record_new(const Record *record)
{
    /* In the order in which they refer to each other, should the process be adding to them. */
    uint32_t slots = record->edge_slots, depth = record->depth;
    if (record->magic != FILES_MAGIC || slots > MAX_EDGE_SLOTS || depth >= MAX_FRAMES)
        return NULL;
    g_autofree SiteEdge *edges = g_memdup2(record->edges + slots, slots * sizeof *edges);
    uint32_t site_count = record->site_count, loop_count = record->loop_count;
    uint32_t text_size = record->text_size;
    if (!site_count || site_count > MAX_SITES || !loop_count || loop_count > MAX_LOOPS ||
        !text_size || text_size > MAX_TEXT)
        return NULL;
    g_autofree char *text = g_memdup2(record->text, text_size);
    text[text_size - 1] = '\0';

    g_autoptr(ProcessRecord) process = g_new(ProcessRecord, 1);
    *process = (ProcessRecord){
        .work = record->work,
        .checks = record->checks,
        .slice = record->slice,
        .hit_limit = record->hit_limit,
        .left_plan = record->left_plan,
        .was_quiet = record->was_quiet,
        .loops = zeroed_array(sizeof(ProcessLoop), loop_count),
        .sites = zeroed_array(sizeof(ProcessSite), site_count),
        .edges = zeroed_array(sizeof(ProcessEdge), 0),
        .sources = zeroed_array(sizeof(LoopId), 0),
        .instances = zeroed_array(sizeof(LoopInstance), 0),
        .nestings = zeroed_array(sizeof(Nesting), 0),
    };
    Reader reader = {record, text, text_size, process};
    for (size_t slot = 0; slot < MAX_SOURCES; slot++)
        read_listing(text_at(&reader, record->sources[slot]), process);
    bool valid = true;
    for (uint32_t id = 1; valid && id < loop_count; id++)
        valid = read_loop(&reader, id);
    for (uint32_t id = 1; valid && id < site_count; id++)
        valid = read_site(&reader, id);
    for (uint32_t slot = 0; valid && slot < slots; slot++)
        valid = read_edge(process, edges[slot]);
    return valid && end_active_loops(record, depth, process) ? g_steal_pointer(&process) : NULL;
}

void process_record_free(ProcessRecord *process)
{
    if (!process)
        return;
    for (size_t id = 1; id < process->loops->len; id++)
        loop_free(g_array_index(process->loops, ProcessLoop, id).evidence);
    for (size_t id = 1; id < process->sites->len; id++)
        g_free(g_array_index(process->sites, ProcessSite, id).as_argument);
    g_array_unref(process->loops);
    g_array_unref(process->sites);
    g_array_unref(process->edges);
    g_array_unref(process->nestings);
    g_array_unref(process->sources);
    g_array_unref(process->instances);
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

uint64_t process_fingerprint(const ProcessRecord *process)
{
    uint64_t sum = 0;
    for (size_t id = 1; id < process->loops->len; id++) {
        const ProcessLoop *loop = &g_array_index(process->loops, ProcessLoop, id);
        uint64_t facts[] = {loop->key, loop->record.entries, loop->record.iterations,
                            loop->record.work};
        if (loop->record.entries)
            sum += XXH3_64bits(facts, sizeof facts);
    }
    return sum;
}
