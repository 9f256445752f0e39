#include "depprof/openmp/site.h"

#include "depprof/openmp/c_header.h"
#include "depprof/openmp/c_site.h"
#include "depprof/openmp/fortran_scope.h"
#include "depprof/openmp/fortran_site.h"

struct SiteFinder {
    const SourceFile *file;
    bool has_lone_returns;
    CText *c;
    FortranText *fortran;
};

/* GCC ends a line at one, and git does not. */
static bool has_lone_returns(const SourceFile *file)
{
    for (size_t i = 0; i < file->size; i++)
        if (file->text[i] == '\r' && file->text[i + 1] != '\n')
            return true;
    return false;
}

SiteFinder *site_finder_new(const SourceFile *file)
{
    SiteFinder *finder = g_new(SiteFinder, 1);
    *finder = (SiteFinder){
        .file = file,
        .has_lone_returns = has_lone_returns(file),
        .c = file->syntax == SYNTAX_C ? c_text_new(file->text, file->size) : NULL,
        .fortran = file->syntax != SYNTAX_C ? fortran_text_new(file) : NULL,
    };
    return finder;
}

void site_finder_free(SiteFinder *finder)
{
    if (!finder)
        return;
    c_text_free(finder->c);
    fortran_text_free(finder->fortran);
    g_free(finder);
}

Site site_find(const SiteFinder *finder, uint32_t line, uint32_t column)
{
    if (finder->has_lone_returns)
        return (Site){.obstacle = "its file has lines that end in CR alone"};
    if (line == 0 || line > source_file_lines(finder->file))
        return (Site){.obstacle = "its file has no such line"};
    return finder->c ? c_site_find(finder->c, finder->file, line, column)
                     : fortran_site_find(finder->fortran, finder->file, line);
}

GArray *site_regions(const SiteFinder *finder)
{
    GArray *regions = g_array_new(FALSE, FALSE, sizeof(Region));
    if (finder->c)
        c_list_regions(finder->c, finder->file, regions);
    else
        fortran_list_regions(finder->fortran, regions);
    return regions;
}

bool site_header_mentions(const SiteFinder *finder, const Site *site, const char *name)
{
    return finder->c && c_header_mentions(finder->c, c_token_from(finder->c, site->offset), name);
}

bool site_has_in_namelist(const SiteFinder *finder, uint32_t line, const char *name)
{
    return finder->fortran && fortran_is_in_namelist(finder->fortran, line, name);
}

bool site_renames(const SiteFinder *finder, uint32_t line, const char *name)
{
    return finder->fortran && fortran_is_renamed(finder->fortran, line, name);
}

bool site_is_steady_in(const SiteFinder *finder, const SourcePlace *inner, const SourcePlace *outer)
{
    return finder->c && outer->line > 0 && outer->line <= inner->line &&
           inner->line <= source_file_lines(finder->file) &&
           c_is_steady_in(finder->c, finder->file, inner, outer);
}

bool site_find_keyword(const SiteFinder *finder, uint32_t *line, uint32_t *column)
{
    if (finder->has_lone_returns || *line == 0 || *line > source_file_lines(finder->file))
        return false;
    if (finder->c)
        return c_find_keyword(finder->c, finder->file, line, column);
    *column = 0;
    return fortran_site_find(finder->fortran, finder->file, *line).last_line > 0;
}

static void site_text_free(void *data)
{
    SiteText *text = data;
    site_finder_free(text->finder);
    source_file_free(text->file);
    g_free(text);
}

GHashTable *site_texts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, site_text_free);
}

const SiteText *site_text_get(GHashTable *texts, const char *path, Syntax syntax)
{
    g_autofree char *key = g_strconcat(syntax_names[syntax], " ", path, NULL);
    SiteText *text = g_hash_table_lookup(texts, key);
    if (text)
        return text;
    text = g_new0(SiteText, 1);
    g_hash_table_insert(texts, g_steal_pointer(&key), text);
    text->file = source_file_load(path, NULL);
    if (text->file) {
        text->file->syntax = syntax;
        text->finder = site_finder_new(text->file);
        text->hash = loop_source_hash(text->file->text, text->file->size);
    }
    return text;
}
