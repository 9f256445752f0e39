/* The lines of the file. GKeyFile would not do: it tells no line, and keeps one value a key. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "daemon/config.h"

enum {
    MAX_MISTAKES = 20,
    MAX_LINE_BYTES = 4096,
};

/* Takes off a comment, quotes and space, in place. NULL if a quote is left open. */
static char *trim_value(char *value)
{
    char *start = value + strspn(value, " \t");
    if (*start == '"' || *start == '\'') {
        char *end = strchr(start + 1, *start);
        if (!end || !strchr("#;", end[1 + strspn(end + 1, " \t")]))
            return NULL;
        *end = '\0';
        return start + 1;
    }
    for (char *at = value; *at; at++)
        if (g_ascii_isspace(at[0]) && (at[1] == '#' || at[1] == ';'))
            at[1] = '\0';
    return g_strstrip(value);
}

/* `lines` tells where each setting was first given. */
static bool parse_line(Config *config, char *line, unsigned number, GHashTable *lines,
                       GError **error)
{
    if (strchr("#;", line[0]))
        return true;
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
    if (line[0] == '[')
        return fail(error, "this file has no sections; remove '%s'", line);
    char *equals = strchr(line, '=');
    if (!equals || equals == line)
        return fail(error, "'%s' is not of the form KEY = VALUE", line);
    *equals = '\0';
    g_autofree char *key = g_strdelimit(g_ascii_strdown(g_strchomp(line), -1), "_", '-');
    const char *value = trim_value(equals + 1);
    if (!value)
        return fail(error, "the quotes must go round the whole value of %s", key);
    unsigned first = GPOINTER_TO_UINT(g_hash_table_lookup(lines, key));
    if (first)
        return fail(error, "%s was already set on line %u; remove one of them", key, first);
    guint rules = config->rules->len;
    if (!config_set(config, key, value, error))
        return false;
    if (config->rules->len == rules)
        g_hash_table_insert(lines, g_steal_pointer(&key), GUINT_TO_POINTER(number));
    return true;
}

bool config_parse(Config *config, const char *name, const char *text, size_t size, GError **error)
{
    if (size > MAX_CONFIG_BYTES)
        return fail(error, "%s:1: the file is larger than 1 MiB, so it is no configuration", name);
    if (memchr(text, '\0', size))
        return fail(error, "%s:1: the file is binary or UTF-16; save it as UTF-8", name);
    g_autofree char *copy = g_strndup(text, size);
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) mistakes = g_string_new(NULL);
    char *line = copy + (g_str_has_prefix(copy, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    for (unsigned number = 1, count = 0; *line && count < MAX_MISTAKES; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        g_autoptr(GError) mistake = NULL;
        if (!parse_line(config, g_strstrip(line), number, lines, &mistake))
            g_string_append_printf(mistakes, "%s%s:%u: %s", count++ ? "\n" : "", name, number,
                                   mistake->message);
        line = next;
    }
    return mistakes->len == 0 || fail(error, "%s", mistakes->str);
}

bool config_read(Config *config, const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(error, errno, "cannot read %s", path);
    g_autofree char *text = g_malloc(MAX_CONFIG_BYTES + 1);
    size_t size = fread(text, 1, MAX_CONFIG_BYTES + 1, file);
    int problem = ferror(file) ? errno : 0;
    (void)fclose(file);
    return problem ? fail_errno(error, problem, "cannot read %s", path)
                   : config_parse(config, path, text, size, error);
}
