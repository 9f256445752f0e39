#include "daemon/config_load.h"

#include <ini.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

enum {
    MAX_FILE_BYTES = 1 << 20,
    MAX_LINE_BYTES = 4096,
    MAX_MISTAKES = 20,
};

/*
 * libinih reports only its first bad line, so it gets the lines one by one. Its buffer may hold
 * under 200 bytes, and it cuts comments even inside quotes, so each value is read from our own
 * copy.
 */
typedef struct {
    Config *config;
    GHashTable *first_lines; /* the number of the line that gave each setting */
    unsigned number;
    const char *line;
    const char *buffer; /* libinih's, once it holds the start of the line */
    GError *mistake;
} Parser;

static bool check_line(const char *line, GError **error)
{
    if (strlen(line) > MAX_LINE_BYTES)
        return fail(error, "the line is longer than %d bytes", MAX_LINE_BYTES);
    if (!g_utf8_validate(line, -1, NULL))
        return fail(error, "the line is not UTF-8; save the file as UTF-8");
    for (const char *at = line; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        if (letter != ' ' && letter != '\t' &&
            (!g_unichar_isprint(letter) || g_unichar_isspace(letter)))
            return fail(error, "the line holds the invisible character U+%04X; remove it", letter);
    }
    return line[0] != '[' || fail(error, "this file has no sections; remove '%s'", line);
}

static char *read_line(char *buffer, int size, void *context)
{
    Parser *parser = context;
    if (parser->buffer)
        return NULL;
    /* libinih refuses a line that fills its buffer. */
    g_strlcpy(buffer, parser->line, size - 1);
    parser->buffer = buffer;
    return buffer;
}

/* Takes off quotes, or else a comment. */
static char *unquote(const char *value)
{
    value += strspn(value, " \t");
    if (*value == '"' || *value == '\'') {
        const char *end = strchr(value + 1, *value);
        bool is_whole = end && strchr("#;", end[1 + strspn(end + 1, " \t")]);
        return is_whole ? g_strndup(value + 1, end - value - 1) : NULL;
    }
    const char *end = value;
    while (*end && !(strchr("#;", *end) && g_ascii_isspace(end[-1])))
        end++;
    return g_strchomp(g_strndup(value, end - value));
}

static int set_key(void *context, const char *section G_GNUC_UNUSED, const char *name,
                   const char *start)
{
    Parser *parser = context;
    g_autofree char *key = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
    g_autofree char *value = unquote(parser->line + (start - parser->buffer));
    unsigned first = GPOINTER_TO_UINT(g_hash_table_lookup(parser->first_lines, key));
    guint rules = parser->config->rules->len;
    if (!*key)
        return false;
    if (!value)
        return fail(&parser->mistake, "the quotes must go round the whole value of %s", key);
    if (first)
        return fail(&parser->mistake, "%s was already set on line %u; remove one of them", key,
                    first);
    if (!config_set(parser->config, key, value, false, &parser->mistake))
        return false;
    if (parser->config->rules->len == rules)
        g_hash_table_insert(parser->first_lines, g_steal_pointer(&key),
                            GUINT_TO_POINTER(parser->number));
    return true;
}

bool config_parse(Config *config, const char *name, const char *text, size_t size, GPtrArray *more,
                  GError **error)
{
    if (size > MAX_FILE_BYTES)
        return fail(error, "%s:1: the file is larger than 1 MiB, so it is no configuration", name);
    if (memchr(text, '\0', size))
        return fail(error, "%s:1: the file is binary or UTF-16; save it as UTF-8", name);
    g_autofree char *copy = g_strndup(text, size);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Parser parser = {config, lines, .number = 1};
    unsigned mistakes = 0;
    char *next = copy + (g_str_has_prefix(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    for (; *next && mistakes < MAX_MISTAKES; parser.number++) {
        char *line = next, *end = line + strcspn(line, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        parser.line = g_strstrip(line);
        parser.buffer = NULL;
        /* A comment may have any length and encoding. */
        if (!strchr("#;", *line) && check_line(line, &parser.mistake) &&
            ini_parse_stream(read_line, &parser, set_key, &parser) != 0 && !parser.mistake)
            fail(&parser.mistake, "'%s' is not of the form KEY = VALUE", line);
        g_prefix_error(&parser.mistake, "%s:%u: ", name, parser.number);
        if (parser.mistake && mistakes++ == 0)
            g_propagate_error(error, g_steal_pointer(&parser.mistake));
        else if (parser.mistake)
            g_ptr_array_add(more, g_strdup(parser.mistake->message));
        g_clear_error(&parser.mistake);
    }
    return mistakes == 0;
}

static bool read_file(Config *config, const char *path, GPtrArray *more, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(error, errno, "cannot read %s", path);
    g_autofree char *text = g_malloc(MAX_FILE_BYTES + 1);
    size_t size = fread(text, 1, MAX_FILE_BYTES + 1, file);
    int problem = ferror(file) ? errno : 0;
    (void)fclose(file);
    return problem ? fail_errno(error, problem, "cannot read %s", path)
                   : config_parse(config, path, text, size, more, error);
}

/* An option, unlike the file, may leave out the usual unit. */
static bool override(Config *config, const char *key, const char *value, const char *usual_unit,
                     GError **error)
{
    if (!value)
        return true;
    bool is_bare = *value && g_ascii_isdigit(value[strlen(value) - 1]);
    g_autofree char *whole = g_strconcat(value, is_bare ? usual_unit : "", NULL);
    return config_set(config, key, whole, true, error);
}

Config *config_load(const DaemonOptions *options, GPtrArray *more, GError **error)
{
    g_autoptr(Config) config = config_new();
    bool has_usual = !options->pid && (access(DEFAULT_CONFIG, F_OK) == 0 || errno != ENOENT);
    const char *path = options->config ?: has_usual ? DEFAULT_CONFIG : NULL;
    g_autofree char *database =
        options->database ? g_canonicalize_filename(options->database, NULL) : NULL;
    if ((path && !read_file(config, path, more, error)) ||
        !override(config, "database", database, "", error) ||
        !override(config, "flush", options->flush, "s", error) ||
        !override(config, "overhead", options->overhead, "%", error) ||
        !override(config, "source", options->source, "", error) ||
        !override(config, "event", options->event, "", error))
        return NULL;
    if (config->event && !(config->source && config->source->takes_event)) {
        fail(error,
             "an event goes with the source lbr or lookahead; name one of them, or no event");
        return NULL;
    }
    config->pid = options->pid;
    if (config->pid)
        g_array_set_size(config->rules, 0);
    return g_steal_pointer(&config);
}
