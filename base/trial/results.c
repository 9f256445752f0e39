#include "base/trial/results.h"

#include <math.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/trial/numbers.h"

enum {
    SHOWN_BYTES = 60,
    SHOWN_BEFORE = 30,
};

/* A number follows the clock if it changes this much, but its ratio to the run's time does not. */
#define LEAST_CHANGE 2.5
#define MOST_DRIFT 2.0

/* A stream or a file. */
typedef struct {
    char *name;
    GBytes *contents;
    GHashTable *timings; /* from a line's number to a GByteArray, with a flag for each Number */
} Output;

static void output_free(void *data)
{
    Output *output = data;
    g_free(output->name);
    g_bytes_unref(output->contents);
    g_hash_table_unref(output->timings);
    g_free(output);
}

Results *results_new(int wait_status, int64_t elapsed_ns)
{
    Results *results = g_new(Results, 1);
    *results = (Results){wait_status,
                         elapsed_ns,
                         NULL,
                         false,
                         g_ptr_array_new_with_free_func(g_free),
                         g_ptr_array_new_with_free_func(output_free),
                         g_hash_table_new(g_str_hash, g_str_equal)};
    return results;
}

void results_free(Results *results)
{
    if (!results)
        return;
    g_free(results->complaint);
    g_ptr_array_unref(results->timings);
    g_hash_table_unref(results->by_name);
    g_ptr_array_unref(results->outputs);
    g_free(results);
}

void results_add(Results *results, const char *name, GBytes *contents)
{
    Output *output = g_new(Output, 1);
    *output = (Output){g_strdup(name), g_bytes_ref(contents),
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_byte_array_unref)};
    g_hash_table_insert(results->by_name, output->name, output);
    g_ptr_array_add(results->outputs, output);
}

static const Output *find_output(const Results *results, const char *name)
{
    return g_hash_table_lookup(results->by_name, name);
}

static Span span_of(const Output *output)
{
    size_t size = 0;
    const char *start = g_bytes_get_data(output->contents, &size) ?: "";
    return (Span){start, start + size};
}

/* With its newline. Empty at the end. */
static Span take_line(Span *rest)
{
    const char *newline = memchr(rest->start, '\n', rest->end - rest->start);
    Span line = {rest->start, newline ? newline + 1 : rest->end};
    rest->start = line.end;
    return line;
}

static bool is_binary(Span line)
{
    return memchr(line.start, '\0', line.end - line.start);
}

static bool is_same_number(const Number *a, const Number *b, double tolerance)
{
    return span_equal(a->unit, b->unit) &&
           (span_equal(a->digits, b->digits) ||
            (tolerance > 0 && a->is_real && b->is_real && isfinite(a->value - b->value) &&
             fabs(a->value - b->value) <= tolerance * MAX(fabs(a->value), fabs(b->value))));
}

static bool is_same_line(Span expected, Span actual, const GByteArray *timings, double tolerance)
{
    if (span_equal(expected, actual))
        return true;
    if ((!timings && tolerance == 0) || is_binary(expected) || is_binary(actual))
        return false;
    g_autoptr(GArray) a = numbers_in(expected), b = numbers_in(actual);
    if (!numbers_align(a, b))
        return false;
    for (guint i = 0; i + 1 < a->len; i++)
        if (!(timings && timings->data[i]) &&
            !is_same_number(&g_array_index(a, Number, i), &g_array_index(b, Number, i), tolerance))
            return false;
    return true;
}

static char *show(Span line, size_t from)
{
    if (line.start == line.end)
        return g_strdup("missing");
    size_t length = line.end - line.start - (line.end[-1] == '\n');
    from = MIN(from, length);
    return g_strdup_printf("\"%s%.*s%s\"", from ? "..." : "", (int)MIN(length - from, SHOWN_BYTES),
                           line.start + from, length - from > SHOWN_BYTES ? "..." : "");
}

static char *describe(const Output *output, size_t line, Span expected, Span actual)
{
    if (is_binary(expected))
        return g_strdup_printf("%s has other contents", output->name);
    size_t same = 0;
    while (expected.start + same < expected.end && actual.start + same < actual.end &&
           expected.start[same] == actual.start[same])
        same++;
    size_t from = same > SHOWN_BYTES - SHOWN_BEFORE ? same - SHOWN_BEFORE : 0;
    g_autofree char *was = show(expected, from), *is = show(actual, from);
    return g_strdup_printf("line %zu of %s was %s and is %s", line, output->name, was, is);
}

static char *compare_output(const Output *expected, const Output *actual, double tolerance)
{
    Span left = span_of(expected), right = span_of(actual);
    for (size_t line = 1; left.start < left.end || right.start < right.end; line++) {
        Span a = take_line(&left), b = take_line(&right);
        if (!is_same_line(a, b, g_hash_table_lookup(expected->timings, GSIZE_TO_POINTER(line)),
                          tolerance))
            return describe(expected, line, a, b);
    }
    return NULL;
}

char *results_difference(const Results *expected, const Results *actual, double tolerance)
{
    if (expected->wait_status != actual->wait_status) {
        g_autofree char *ending = wait_status_describe(actual->wait_status);
        return g_strdup_printf("the run ended with %s", ending);
    }
    for (guint i = 0; i < actual->outputs->len; i++) {
        const char *name = ((const Output *)actual->outputs->pdata[i])->name;
        if (!find_output(expected, name))
            return g_strdup_printf("the run also wrote %s", name);
    }
    for (guint i = 0; i < expected->outputs->len; i++) {
        const Output *a = expected->outputs->pdata[i];
        const Output *b = find_output(actual, a->name);
        char *difference = b ? compare_output(a, b, tolerance)
                             : g_strdup_printf("the run did not write %s", a->name);
        if (difference)
            return difference;
    }
    return NULL;
}

/* One line, as one run printed it. */
typedef struct {
    GArray *numbers;
    double elapsed;
} LineVersion;

static void version_clear(void *version)
{
    g_array_unref(((LineVersion *)version)->numbers);
}

static const Number *number_of(const GArray *versions, guint version, guint index)
{
    return &g_array_index(g_array_index(versions, LineVersion, version).numbers, Number, index);
}

/* The largest of value * elapsed^power over the smallest, or infinity if one is not positive. */
static double spread(const GArray *versions, guint index, int power)
{
    double least = INFINITY, most = 0;
    for (guint i = 0; i < versions->len; i++) {
        double scaled = number_of(versions, i, index)->value *
                        pow(g_array_index(versions, LineVersion, i).elapsed, power);
        least = MIN(least, scaled);
        most = MAX(most, scaled);
    }
    return least > 0 ? most / least : INFINITY;
}

static bool is_timing(const GArray *versions, guint index, const LineContext *context)
{
    bool varies = false;
    for (guint i = 1; i < versions->len; i++)
        varies |= !is_same_number(number_of(versions, 0, index), number_of(versions, i, index), 0);
    if (!varies)
        return false;
    bool follows_clock = spread(versions, index, 0) >= LEAST_CHANGE &&
                         MIN(spread(versions, index, -1), spread(versions, index, 1)) <= MOST_DRIFT;
    return follows_clock ||
           number_is_named_timing(g_array_index(versions, LineVersion, 0).numbers, index, context);
}

/* `lines` has one for each run. NULL if no number of the first is a timing. */
static GByteArray *find_timings(const GPtrArray *runs, const Span *lines,
                                const LineContext *context)
{
    g_autoptr(GArray) versions = g_array_new(FALSE, FALSE, sizeof(LineVersion));
    g_array_set_clear_func(versions, version_clear);
    g_autoptr(GArray) first = numbers_in(lines[0]);
    for (guint i = 0; i < runs->len; i++) {
        g_autoptr(GArray) numbers = is_binary(lines[i]) ? NULL : numbers_in(lines[i]);
        if (numbers && numbers_align(first, numbers)) {
            LineVersion version = {g_steal_pointer(&numbers),
                                   (double)((const Results *)runs->pdata[i])->elapsed_ns};
            g_array_append_val(versions, version);
        }
    }
    g_autoptr(GByteArray) timings = g_byte_array_new();
    bool has_any = false;
    for (guint i = 0; i + 1 < first->len; i++) {
        guint8 flag = is_timing(versions, i, context);
        g_byte_array_append(timings, &flag, 1);
        has_any |= flag;
    }
    return has_any ? g_steal_pointer(&timings) : NULL;
}

/* As show(), with a star for each timing. */
static char *show_masked(Span line, const GByteArray *timings)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) numbers = numbers_in(line);
    const char *done = line.start;
    for (guint i = 0; i < timings->len; i++) {
        Span digits = g_array_index(numbers, Number, i).digits;
        if (!timings->data[i])
            continue;
        g_string_append_c(g_string_append_len(text, done, digits.start - done), '*');
        done = digits.end;
    }
    g_string_append_len(text, done, line.end - done);
    return show((Span){text->str, text->str + text->len}, 0);
}

static void learn_output(const GPtrArray *runs, const Output *output)
{
    Results *first = runs->pdata[0];
    g_autofree Span *rests = g_new0(Span, runs->len), *lines = g_new0(Span, runs->len);
    for (guint i = 0; i < runs->len; i++)
        rests[i] = span_of(find_output(runs->pdata[i], output->name) ?: output);
    LineContext context = {0};
    for (size_t line = 1; rests[0].start < rests[0].end; line++) {
        bool varies = false;
        for (guint i = 0; i < runs->len; i++) {
            lines[i] = take_line(&rests[i]);
            varies |= !span_equal(lines[0], lines[i]);
        }
        if (!is_binary(lines[0]))
            line_context_add(&context, lines[0]);
        GByteArray *timings =
            varies && !is_binary(lines[0]) ? find_timings(runs, lines, &context) : NULL;
        first->has_more_than_timings |= !timings || memchr(timings->data, false, timings->len);
        if (!timings)
            continue;
        g_hash_table_insert(output->timings, GSIZE_TO_POINTER(line), timings);
        g_autofree char *shown = show_masked(lines[0], timings);
        g_ptr_array_add(first->timings, g_strdup_printf("the timing in line %zu of %s, %s", line,
                                                        output->name, shown));
    }
}

void results_learn_timings(const GPtrArray *runs)
{
    const Results *first = runs->pdata[0];
    for (guint i = 0; i < first->outputs->len; i++)
        learn_output(runs, first->outputs->pdata[i]);
}
