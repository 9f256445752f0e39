#include "base/trial/numbers.h"

#include <string.h>

enum {
    MAX_LABEL_BYTES = 120,
    MAX_NUMBER_BYTES = 64,
};

/* Whole words: not "lifetime", "times" or "time step". */
#define TIME_WORDS                                                                                 \
    "(?:(?<![a-z])(?:run|wall|cpu|exec|total|user|sys|real)?|(?-i:(?=T)))"                         \
    "tim(?:e|ers?|ings?)(?![a-z]|.?step)|flops?(?![a-z])|/s(?:ec)?\\b|\\(s\\)|\\[s\\]|"            \
    "(?<![a-z])(?:elapsed|took|duration|latency|throughput|bandwidth|wall|per second|[mun]s|"      \
    "(?:milli|micro|nano|[mun])?sec(?:ond)?s|sec)(?![a-z])"
#define RESULT_WORDS                                                                               \
    "(?<![a-z])(?:(?:check)?sum|result|hash|crc|seed|residual|error|count|value)\\W*$"
#define SPEED_UNITS "^\\(?(?:\\w*flops?|\\w* ?/ ?s(?:ec)?|\\w+ per second|cycles|ticks)\\b"

bool span_equal(Span a, Span b)
{
    return a.end - a.start == b.end - b.start && memcmp(a.start, b.start, a.end - a.start) == 0;
}

static Span trim(Span text)
{
    while (text.start < text.end && *text.start == ' ')
        text.start++;
    while (text.start < text.end && text.end[-1] == ' ')
        text.end--;
    return text;
}

static bool is_word_at(const char *at, const char *end, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(end - at) >= length && g_ascii_strncasecmp(at, word, length) == 0 &&
           (at + length == end || !g_ascii_isalnum(at[length]));
}

static void take_unit(Number *number, const char *end)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3},  {"msec", 1e-3},
                 {"s", 1},     {"sec", 1},   {"secs", 1},  {"second", 1}, {"seconds", 1}};
    const char *at = number->digits.end;
    number->unit = (Span){at, at};
    at += at < end && *at == ' ';
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (!is_word_at(at, end, units[i].name))
            continue;
        number->unit.end = at + strlen(units[i].name);
        number->value *= units[i].seconds;
    }
}

static bool is_time_of_day(const char *text)
{
    static const char form[] = "00:00:00";
    for (size_t i = 0; i < strlen(form); i++)
        if (form[i] == ':' ? text[i] != ':' : !g_ascii_isdigit(text[i]))
            return false;
    return !g_ascii_isdigit(text[strlen(form)]) && text[strlen(form)] != ':';
}

/* Sets all but the label and the unit. Returns false if no number begins at `at`. */
static bool take_digits(Span line, const char *at, Number *number)
{
    bool is_in_word = at > line.start && g_ascii_isalnum(at[-1]);
    const char *first = at + (!is_in_word && (*at == '-' || *at == '+'));
    /* A speed over a time too short to measure. */
    if (!is_in_word && (is_word_at(first, line.end, "inf") || is_word_at(first, line.end, "nan"))) {
        *number = (Number){.digits = {at, first + strlen("inf")}};
        return true;
    }
    first += first < line.end && *first == '.';
    if (first == line.end || !g_ascii_isdigit(*first))
        return false;
    char text[MAX_NUMBER_BYTES] = "", *end = NULL;
    memcpy(text, at, MIN((size_t)(line.end - at), sizeof text - 1));
    if (is_time_of_day(text)) {
        const char *fraction = text + strlen("00:00:00");
        fraction += *fraction == '.' ? 1 + strspn(fraction + 1, G_CSET_DIGITS) : 0;
        *number = (Number){.digits = {at, at + (fraction - text)}};
        return true;
    }
    text[strspn(text, G_CSET_DIGITS "+-.eEdD")] = '\0';
    g_strdelimit(text, "dD", 'e');
    double value = g_ascii_strtod(text, &end);
    const char *after = at + (end - text);
    /* In a hexadecimal word, `e` is a digit. */
    bool is_hex = is_in_word || (after < line.end && g_ascii_isxdigit(*after));
    *number = (Number){.digits = {at, after},
                       .value = value,
                       .is_real = text + strcspn(text, is_hex ? "." : ".eE") < end};
    return true;
}

GArray *numbers_in(Span line)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(Number));
    const char *label = line.start;
    for (const char *at = line.start; at < line.end;) {
        Number number;
        if (!take_digits(line, at, &number)) {
            at++;
            continue;
        }
        number.label = trim((Span){label, at});
        take_unit(&number, line.end);
        g_array_append_val(numbers, number);
        at = label = number.unit.end;
    }
    Span none = {line.end, line.end};
    return g_array_append_vals(numbers, &(Number){trim((Span){label, line.end}), none, none, 0, 0},
                               1);
}

static const Number *number_at(const GArray *numbers, guint index)
{
    return &g_array_index(numbers, Number, index);
}

bool numbers_align(const GArray *a, const GArray *b)
{
    for (guint i = 0; a->len == b->len && i < a->len; i++)
        if (!span_equal(number_at(a, i)->label, number_at(b, i)->label))
            return false;
    return a->len == b->len;
}

static bool holds(Span text, GAsciiType type)
{
    for (const char *at = text.start; at < text.end; at++)
        if (g_ascii_table[(guchar)*at] & type)
            return true;
    return false;
}

static size_t indent_of(Span line)
{
    const char *at = line.start;
    while (at < line.end && (*at == ' ' || *at == '\t'))
        at++;
    return at - line.start;
}

void line_context_add(LineContext *context, Span line)
{
    if (!holds(line, G_ASCII_ALNUM))
        return;
    if (!holds(line, G_ASCII_DIGIT))
        context->titles = line;
    while (
        context->depth == G_N_ELEMENTS(context->headings) ||
        (context->depth > 0 && indent_of(context->headings[context->depth - 1]) >= indent_of(line)))
        context->depth--;
    context->headings[context->depth++] = line;
}

static bool matches(const char *pattern, Span text)
{
    size_t length = MIN(text.end - text.start, MAX_LABEL_BYTES);
    g_autofree char *copy = g_strndup(*pattern == '^' ? text.start : text.end - length, length);
    return copy && g_regex_match_simple(pattern, copy, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool separates(char character)
{
    return g_ascii_isspace(character) || strchr(",;|", character);
}

static GArray *columns_of(Span line)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(Span));
    for (const char *at = line.start; at < line.end; at++) {
        if (separates(*at))
            continue;
        if (at == line.start || separates(at[-1]))
            g_array_append_val(columns, ((Span){at, at}));
        g_array_index(columns, Span, columns->len - 1).end = at + 1;
    }
    return columns;
}

static bool is_in_column_of_times(const Number *number, const LineContext *context)
{
    g_autoptr(GArray) titles = columns_of(context->titles);
    g_autoptr(GArray) cells = columns_of(context->headings[context->depth - 1]);
    for (guint i = 0; titles->len == cells->len && i < cells->len; i++)
        if (number->digits.start < g_array_index(cells, Span, i).end)
            return matches(TIME_WORDS, g_array_index(titles, Span, i));
    return false;
}

bool number_is_named_timing(const GArray *numbers, guint index, const LineContext *context)
{
    const Number *number = number_at(numbers, index);
    Span after = number_at(numbers, index + 1)->label, label = number->label;
    if (number->unit.start < number->unit.end ||
        memchr(number->digits.start, ':', number->digits.end - number->digits.start))
        return true;
    /* As in "time for block 3: 0.5" and "0.5 s (12%)". */
    if (index > 0 && !holds(label, G_ASCII_ALPHA)) {
        const Number *before = number_at(numbers, index - 1);
        if (matches("^%", after) && before->unit.start < before->unit.end)
            return true;
        if (!before->is_real && matches("^[:=]", label))
            label = before->label;
    }
    if (matches(RESULT_WORDS, label))
        return false;
    if (matches(TIME_WORDS, label) || matches(SPEED_UNITS, after))
        return true;
    for (unsigned i = 0; i + 1 < context->depth; i++)
        if (!holds(context->headings[i], G_ASCII_DIGIT) &&
            matches(TIME_WORDS, context->headings[i]))
            return true;
    return context->depth > 0 && is_in_column_of_times(number, context);
}
