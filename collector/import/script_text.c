/*
 * perf script has no fixed columns. A stack is known by the shape of its entries, and the fields
 * before it by theirs and by their order: comm, pid/tid, [cpu], time:, period, event:, and others.
 * With call chains, those fields are on an earlier line than the stack.
 */
#include "collector/import/reader.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "collector/decoder/packed_stack.h"
#include "collector/import/script_task.h"
#include "collector/perf/pmu.h"

enum {
    MAX_LINE_BYTES = 16 << 20,
    MAX_HEAD_FIELDS = 12,
    MAX_THREADS = 1 << 20,
};

typedef struct {
    uint32_t pid;
    double period;
    bool weights_by_time;
} Head;

typedef struct {
    Input *input;
    Reading *reading;
    size_t line_number;
    GHashTable *pids; /* by thread id */
    GArray *entries;  /* BranchEntry */
    Head head;        /* of the sample that is being read */
    double dump_weight;
    bool dump_weights_by_time;
    DumpOrigin origin; /* of the next stack, if its text has that hash */
    guint origin_hash;
} Script;

/* NULL if there is no 0x and one to sixteen digits. */
static inline const char *parse_address(const char *text, uint64_t *address)
{
    if (text[0] != '0' || (text[1] | ' ') != 'x')
        return NULL;
    const char *digit = text + 2;
    uint64_t value = 0;
    for (; g_ascii_isxdigit(*digit); digit++)
        value = value << 4 | ((*digit & 0xf) + 9 * (*digit >> 6));
    *address = value;
    return digit > text + 2 && digit <= text + 18 ? digit : NULL;
}

/*
 * The field `dso` puts a path in brackets after each address, in later versions after a space. A
 * path may hold anything.
 */
static const char *skip_file_name(const char *text)
{
    if (text[*text == ' '] != '(')
        return text;
    for (const char *end = text; *end && end < text + PATH_MAX; end++)
        if (end[0] == ')' && end[1] == '/' && end[2] && strchr("0MP-", end[2]))
            return end + 1;
    return text;
}

static inline bool ends_word(char c)
{
    return c == ' ' || c == '\t' || c == '\0';
}

/* FROM/TO/PREDICTION/IN_TX/ABORT/CYCLES/TYPE/SPECULATION, of which older versions print less. */
static const char *parse_entry(const char *text, BranchEntry *entry)
{
    uint64_t from = 0, to = 0;
    if (!(text = parse_address(text, &from)) || *(text = skip_file_name(text)) != '/' ||
        !(text = parse_address(text + 1, &to)))
        return NULL;
    text = skip_file_name(text);
    *entry = (BranchEntry){from, to, 0};
    if (*text != '/')
        return ends_word(*text) ? text : NULL;
    if (text[1] == 'M')
        entry->flags |= ENTRY_MISPREDICTED;
    const char *flags = text;
    while (!ends_word(*text))
        text++;
    static const char wrong_path[] = "WRONG_PATH";
    bool is_not_taken = text - flags > 2 && flags[2] == 'N';
    if (is_not_taken || (text - flags > (int)sizeof wrong_path &&
                         memmem(flags, text - flags, wrong_path, strlen(wrong_path))))
        entry->flags |= ENTRY_WRONG_PATH;
    return text;
}

static bool is_decimal(const char *word, size_t length)
{
    return length > 0 && strspn(word, "0123456789") == length;
}

static Head parse_head(const Script *script, const char *text, const char *end)
{
    Head head = {.pid = ANY_PID};
    uint64_t number = 0; /* the word before, where that can only be the period */
    bool is_past_thread = false;
    for (int i = 0; i < MAX_HEAD_FIELDS && (text += strspn(text, " \t")) < end; i++) {
        size_t length = strcspn(text, " \t"), digits = strspn(text, "0123456789");
        bool is_time = digits > 0 && text[digits] == '.' && text[length - 1] == ':';
        if (!is_time && text[length - 1] == ':') {
            head.period = (double)number;
            head.weights_by_time = !event_name_counts_branches(text, length);
            break;
        }
        uint64_t value = digits ? g_ascii_strtoull(text, NULL, 10) : 0;
        /* An event without a name is printed as "raw 0x20c4". */
        if (!g_str_has_prefix(text, "raw "))
            number = is_past_thread && digits == length ? value : 0;
        void *pid = NULL;
        if (is_past_thread || digits == 0) {
            is_past_thread |= text[0] == '[' && is_decimal(text + 1, length - 2);
        } else if (text[digits] == '/' && is_decimal(text + digits + 1, length - digits - 1)) {
            head.pid = value;
            is_past_thread = true;
        } else if (digits == length && g_hash_table_lookup_extended(
                                           script->pids, GSIZE_TO_POINTER(value), NULL, &pid)) {
            head.pid = GPOINTER_TO_UINT(pid);
            is_past_thread = true;
        }
        is_past_thread |= is_time;
        text += length;
    }
    return head;
}

static bool fail_at_line(const Script *script, const char *problem, const char *text,
                         GError **error)
{
    return fail(error,
                "%s, line %zu: %s: '%.60s'; the text must be as 'perf script -F pid,brstack "
                "--show-mmap-events' prints it",
                script->input->name, script->line_number, problem, text);
}

/* Leaves *first NULL in a line that has no stack. */
static bool parse_entries(Script *script, const char *text, const char **first, GError **error)
{
    g_array_set_size(script->entries, 0);
    while (*text) {
        if (ends_word(*text)) {
            text++;
            continue;
        }
        BranchEntry entry;
        const char *end = parse_entry(text, &entry);
        if (end) {
            if (script->entries->len == MAX_STACK_BRANCHES)
                return fail_at_line(script, "a stack is over the limit of 65,536 branches", text,
                                    error);
            *first = *first ? *first : text;
            g_array_append_val(script->entries, entry);
        } else {
            end = text + strcspn(text, " \t");
            if (g_str_has_prefix(text, "0x") && memchr(text, '/', end - text))
                return fail_at_line(script, "a branch is malformed", text, error);
        }
        text = end;
    }
    return true;
}

static bool read_sample_line(Script *script, const char *line, GError **error)
{
    const char *first = NULL;
    if (!parse_entries(script, line, &first, error))
        return false;
    if (!first) {
        if (*line != '\t')
            script->head = parse_head(script, line, strchr(line, '\0'));
        return true;
    }
    bool has_head = line + strspn(line, " \t") < first;
    Head head = has_head ? parse_head(script, line, first) : script->head;
    script->head = (Head){.pid = ANY_PID};
    PerfEvent event = {.kind = EVENT_STACK, .pid = head.pid, .tid = head.pid};
    event.stack = (StackEvent){(const BranchEntry *)script->entries->data,
                               script->entries->len,
                               head.period,
                               script->dump_weight,
                               head.weights_by_time || script->dump_weights_by_time,
                               .has_gaps = false};
    if (script->origin.id && g_str_hash(first) == script->origin_hash)
        event.stack.origin = script->origin;
    script->origin.id = NULL;
    return script->reading->visit(&event, script->reading->context, error);
}

static void read_dump_weight(Script *script, const char *note)
{
    const char *colon = strchr(note, ':');
    double weight = colon ? g_ascii_strtod(colon + 1, NULL) : 0;
    script->dump_weight = weight > 0 ? weight : 0;
    script->dump_weights_by_time = g_str_has_prefix(note, "time:");
}

static void read_dump_origin(Script *script, const char *note)
{
    g_auto(GStrv) fields = g_strsplit(note, ":", 3);
    guint64 overlap = 0;
    /* Recordings have ids of version 4, and imports and roll-ups have others. */
    if (g_strv_length(fields) < 3 || !g_uuid_string_is_valid(fields[0]) || fields[0][14] != '4' ||
        !g_ascii_string_to_unsigned(fields[1], 10, 1, MAX_STACK_BRANCHES, &overlap, NULL))
        return;
    script->origin = (DumpOrigin){g_intern_string(fields[0]), overlap};
    script->origin_hash = g_ascii_strtoull(fields[2], NULL, 16);
}

static bool read_task_line(Script *script, const char *text, GError **error)
{
    PerfEvent event;
    if (!script_task_parse(text, &event))
        return fail_at_line(script, "a mapping is malformed", text, error);
    const char *note = strstr(text, " " DUMP_WEIGHT_PREFIX);
    if (note && event.kind == EVENT_NOTHING && g_str_has_prefix(note, " " DUMP_ORIGIN_PREFIX))
        read_dump_origin(script, note + strlen(" " DUMP_ORIGIN_PREFIX));
    else if (note && event.kind == EVENT_NOTHING)
        read_dump_weight(script, note + strlen(" " DUMP_WEIGHT_PREFIX));
    if (event.pid != ANY_PID && g_hash_table_size(script->pids) < MAX_THREADS) {
        g_hash_table_insert(script->pids, GUINT_TO_POINTER(event.pid), GUINT_TO_POINTER(event.pid));
        g_hash_table_insert(script->pids, GUINT_TO_POINTER(event.tid), GUINT_TO_POINTER(event.pid));
    }
    return event.kind == EVENT_NOTHING ||
           script->reading->visit(&event, script->reading->context, error);
}

static bool read_line(Script *script, char *line, GError **error)
{
    if (g_str_has_prefix(line, BYTE_ORDER_MARK))
        line += 3;
    if (*g_strchomp(line) == '#')
        return true;
    const char *task = strstr(line, TASK_PREFIX);
    return task ? read_task_line(script, task, error) : read_sample_line(script, line, error);
}

/* Is a last line that lacks its newline whole all the same? */
static bool ends_with_whole_entry(char *line)
{
    const char *word = strrchr(g_strchomp(line), ' ') ?: line;
    int slashes = 0;
    for (const char *c = strrchr(word, ')') ?: word; *c; c++)
        slashes += *c == '/';
    return !*line ||
           (slashes >= 3 && (word = strstr(word, "0x")) && parse_entry(word, &(BranchEntry){0}));
}

/* Returns the length without the newline, which is past *size if there is none. */
static size_t peek_line(Input *input, char **line, size_t *size)
{
    for (size_t wanted = 1;; wanted = 2 * *size) {
        *line = (char *)input_peek(input, wanted, size);
        const char *end = memchr(*line, '\n', *size);
        if (end || *size < wanted || *size > MAX_LINE_BYTES)
            return end ? (size_t)(end - *line) : *size;
    }
}

static bool read_lines(Script *script, GError **error)
{
    for (;;) {
        char *line = NULL;
        size_t size = 0, length = peek_line(script->input, &line, &size);
        script->line_number++;
        if (size == 0)
            return true;
        if (memchr(line, '\0', length))
            return fail(error,
                        "%s is neither perf.data nor plain text (line %zu); unpack it if it is "
                        "compressed, or convert it to UTF-8",
                        script->input->name, script->line_number);
        line[length] = '\0';
        if (length > MAX_LINE_BYTES)
            return fail_at_line(script, "it is over the limit of 16 MiB", line, error);
        if (strcspn(line, "\r") + 2 < length)
            return fail_at_line(script, "lines end in a bare carriage return", line, error);
        if (length == size && !ends_with_whole_entry(line)) {
            script->reading->cut_at = script->input->position;
            return true;
        }
        if (!read_line(script, line, error))
            return false;
        input_skip(script->input, length + 1);
    }
}

bool read_script_text(Input *input, Reading *reading, GError **error)
{
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(BranchEntry));
    Script script = {
        .input = input, .reading = reading, .pids = pids, .entries = entries, .head.pid = ANY_PID};
    return read_lines(&script, error) && input_check(input, error);
}
