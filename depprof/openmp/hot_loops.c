#include "depprof/openmp/hot_loops.h"

#include "depprof/openmp/c_loop.h"
#include "depprof/openmp/fortran_loop.h"

typedef struct {
    const char *path;
    SourceFile *file;
    GArray *regions;
    double *shares; /* of the samples, by line */
} SampledFile;

static void sampled_file_free(void *data)
{
    SampledFile *text = data;
    source_file_free(text->file);
    g_array_unref(text->regions);
    g_free(text->shares);
    g_free(text);
}

static guint count_loops(const GArray *regions)
{
    guint count = 0;
    for (guint i = 0; i < regions->len; i++)
        count += !g_array_index(regions, SourceRegion, i).function;
    return count;
}

static GArray *fortran_regions(const SourceFile *file, Syntax syntax)
{
    g_autoptr(FortranText) text = fortran_text_new(file, syntax);
    return fortran_list_regions(text);
}

/*
 * Samples do not tell the language, and a suffix can mislead. Only Fortran has Fortran's loops, so
 * the source form that finds most of them wins. Without any, the suffix decides.
 */
static GArray *find_regions(const SourceFile *file)
{
    g_autoptr(GArray) free_form = fortran_regions(file, SYNTAX_FREE_FORTRAN);
    g_autoptr(GArray) fixed = fortran_regions(file, SYNTAX_FIXED_FORTRAN);
    guint in_free = count_loops(free_form), in_fixed = count_loops(fixed);
    if (file->syntax == SYNTAX_C && in_free + in_fixed == 0) {
        g_autoptr(CText) c = c_text_new(file->text, file->size);
        return c_list_regions(c, file);
    }
    bool is_fixed = in_fixed == in_free ? file->syntax == SYNTAX_FIXED_FORTRAN : in_fixed > in_free;
    return g_array_ref(is_fixed ? fixed : free_form);
}

static SampledFile *sampled_file_new(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    SourceFile *file = real ? source_file_load(real, MAX_SOURCE_BYTES) : NULL;
    file = file ?: source_file_new(path, "", 0);
    SampledFile *text = g_new(SampledFile, 1);
    *text = (SampledFile){g_intern_string(real), file, find_regions(file),
                          g_new0(double, source_file_lines(file) + 1)};
    return text;
}

static bool is_hot(const SampledFile *text, const SourceRegion *region)
{
    double share = 0;
    for (uint32_t line = region->first_line; line <= region->last_line; line++)
        share += text->shares[line];
    return share >= HOT_LOOP_SHARE;
}

static void add_hot_functions(const SampledFile *text, GHashTable *names)
{
    for (guint i = 0; i < text->regions->len; i++) {
        const SourceRegion *region = &g_array_index(text->regions, SourceRegion, i);
        if (region->function && is_hot(text, region))
            g_hash_table_add(names, (void *)region->function);
    }
}

/* Comments count too, which at worst watches a loop in vain. */
static void count_mentions_as_hot(SampledFile *text, GHashTable *names)
{
    g_autoptr(GString) word = g_string_new(NULL);
    for (size_t at = 0; at <= text->file->size; at++) {
        char byte = text->file->text[at];
        if (g_ascii_isalnum(byte) || byte == '_') {
            g_string_append_c(word, g_ascii_tolower(byte));
        } else if (word->len > 0) {
            if (g_hash_table_contains(names, word->str))
                text->shares[source_line_at(text->file, at - 1)] = 1;
            g_string_truncate(word, 0);
        }
    }
}

static void follow_calls(const GPtrArray *texts)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint known = 0;; known = g_hash_table_size(names)) {
        for (guint i = 0; i < texts->len; i++)
            add_hot_functions(texts->pdata[i], names);
        if (g_hash_table_size(names) == known)
            return;
        for (guint i = 0; i < texts->len; i++)
            count_mentions_as_hot(texts->pdata[i], names);
    }
}

GArray *hot_loops_find(const GArray *shares)
{
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(sampled_file_free);
    for (guint i = 0; i < shares->len; i++) {
        const LineShare *share = &g_array_index(shares, LineShare, i);
        SampledFile *text = g_hash_table_lookup(by_path, share->file);
        if (!text) {
            text = sampled_file_new(share->file);
            g_hash_table_insert(by_path, (void *)share->file, text);
            g_ptr_array_add(texts, text);
        }
        if (share->line <= source_file_lines(text->file))
            text->shares[share->line] += share->share;
    }
    follow_calls(texts);

    GArray *places = g_array_new(FALSE, FALSE, sizeof(SourcePlace));
    for (guint i = 0; i < texts->len; i++) {
        const SampledFile *text = texts->pdata[i];
        for (guint j = 0; j < text->regions->len; j++) {
            const SourceRegion *region = &g_array_index(text->regions, SourceRegion, j);
            if (!region->function && is_hot(text, region))
                g_array_append_val(places, ((SourcePlace){text->path, region->first_line, 0}));
        }
    }
    return places;
}
