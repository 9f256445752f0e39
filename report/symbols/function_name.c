#include "report/symbols/function_name.h"

#include <string.h>

#include "base/compare.h"

#define ANONYMOUS_SCOPE "(anonymous namespace)::"
#define OPERATOR "operator"

enum {
    MAX_SUGGESTIONS = 3,
    MAX_COMPARED_LENGTH = 128,
};

typedef enum {
    KEEP_TEMPLATES = 1,
    KEEP_PARAMETERS = 2,
    KEEP_ALL = KEEP_TEMPLATES | KEEP_PARAMETERS,
} Keep;

static bool is_word_character(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

/* The length of the bracketed text at `at`, with its brackets. */
static size_t bracketed_length(const char *at)
{
    char close = *at == '<' ? '>' : *at == '(' ? ')' : *at == '[' ? ']' : '}';
    size_t length = 0, depth = 0;
    do {
        depth += (at[length] == *at) - (at[length] == close);
        length++;
    } while (depth > 0 && at[length]);
    return length;
}

/* The length of the operator's name at `at`, whose brackets and spaces are not structure; or 0. */
static size_t operator_length(const char *name, const char *at)
{
    size_t length = strlen(OPERATOR);
    if (strncmp(at, OPERATOR, length) != 0 || is_word_character(at[length]) ||
        (at > name && is_word_character(at[-1])))
        return 0;
    if (at[length] == ' ')
        return length + strcspn(at + length, "(");
    if (at[length] == '(' && at[length + 1] == ')')
        return length + 2;
    length += strspn(at + length, "+-*/%^&|~!=<>,[]");
    return length + (at[length] == ' ');
}

/* Drops the return type, qualifiers, tags and clone suffixes, and what `keep` does not name. */
static char *reduce(const char *name, Keep keep)
{
    GString *reduced = g_string_new(NULL);
    for (const char *at = name; *at;) {
        size_t length = operator_length(name, at);
        bool kept = true;
        if (length > 0) {
            /* kept whole */
        } else if (strncmp(at, ANONYMOUS_SCOPE, strlen(ANONYMOUS_SCOPE)) == 0) {
            length = strlen(ANONYMOUS_SCOPE);
            kept = false;
        } else if (*at == '(') {
            length = bracketed_length(at);
            if (keep & KEEP_PARAMETERS)
                g_string_append_len(reduced, at, length);
            length += strcspn(at + length, ":");
            kept = false;
        } else if (strchr("<[{", *at)) {
            length = bracketed_length(at);
            kept = *at == '{' || (*at == '<' && (keep & KEEP_TEMPLATES || at == name));
        } else if (*at == '.' && at > name && !strchr(at, '+')) { /* not libc.so+0x10 */
            break;
        } else {
            length = 1;
            kept = *at != ' ';
            if (!kept && at[1] != '[' && at[1] != '(')
                g_string_truncate(reduced, 0);
        }
        if (kept)
            g_string_append_len(reduced, at, length);
        at += length;
    }
    return g_strchomp(g_string_free(reduced, FALSE));
}

char *name_shorten(const char *name)
{
    /* In a C name, a suffix such as .cold tells two pieces of code apart. */
    if (!strpbrk(name, "(<["))
        return g_strdup(name);
    g_autofree char *reduced = reduce(name, 0);
    return *reduced ? g_steal_pointer(&reduced) : g_strdup(name);
}

static char *remove_spaces(char *text)
{
    char *end = text;
    for (const char *at = text; *at; at++)
        if (*at != ' ')
            *end++ = *at;
    *end = '\0';
    return text;
}

static bool ends_with_scoped(const char *name, const char *tail)
{
    if (!*tail || !g_str_has_suffix(name, tail))
        return false;
    size_t start = strlen(name) - strlen(tail);
    return start == 0 || name[start - 1] == ':';
}

bool name_matches(const char *name, const char *typed)
{
    g_autofree char *short_name = name_shorten(name);
    if (strcmp(name, typed) == 0 || strcmp(short_name, typed) == 0)
        return true;
    /* Whoever types a clone's suffix means only that clone. */
    if (strchr(typed, '.') && !strstr(typed, "..."))
        return false;
    /* Debug information names functions without parameters, and then any that are typed fit. */
    g_autofree char *plain = reduce(name, KEEP_TEMPLATES), *whole = reduce(name, KEEP_ALL);
    Keep compared = strcmp(plain, whole) == 0 ? KEEP_TEMPLATES : KEEP_ALL;
    g_autofree char *wanted = remove_spaces(reduce(typed, compared));
    for (int keep = 0; keep <= KEEP_ALL; keep++) {
        g_autofree char *form = remove_spaces(reduce(name, keep));
        if (ends_with_scoped(form, wanted))
            return true;
    }
    return false;
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t row[MAX_COMPARED_LENGTH + 1];
    size_t columns = strnlen(b, MAX_COMPARED_LENGTH), rows = strnlen(a, MAX_COMPARED_LENGTH);
    for (size_t j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 1; i <= rows; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= columns; j++) {
            size_t replaced = diagonal + (a[i - 1] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[columns];
}

static char *lower_last_word(const char *short_name)
{
    const char *colon = strrchr(short_name, ':');
    return g_ascii_strdown(colon ? colon + 1 : short_name, -1);
}

typedef struct {
    size_t distance;
    char *name;
} Suggestion;

static int nearer_first(const void *left, const void *right)
{
    const Suggestion *a = left, *b = right;
    return COMPARE(a->distance, b->distance) ?: strcmp(a->name, b->name);
}

char *name_suggest(const char *const *names, const char *typed)
{
    g_autofree char *short_typed = name_shorten(typed);
    g_autofree char *wanted = lower_last_word(short_typed);
    g_autoptr(GPtrArray) short_names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) near = g_array_new(FALSE, FALSE, sizeof(Suggestion));
    for (; *names; names++) {
        Suggestion suggestion = {.name = name_shorten(*names)};
        g_ptr_array_add(short_names, suggestion.name);
        g_autofree char *word = lower_last_word(suggestion.name);
        suggestion.distance = edit_distance(word, wanted);
        if (*word && (suggestion.distance <= 1 + strlen(wanted) / 3 || strstr(word, wanted)))
            g_array_append_val(near, suggestion);
    }
    g_array_sort(near, nearer_first);

    const char *chosen[MAX_SUGGESTIONS + 1] = {0};
    size_t count = 0;
    for (guint i = 0; i < near->len && count < MAX_SUGGESTIONS; i++) {
        const char *name = g_array_index(near, Suggestion, i).name;
        if (!g_strv_contains(chosen, name))
            chosen[count++] = name;
    }
    return count ? g_strjoinv(", ", (char **)chosen) : NULL;
}
