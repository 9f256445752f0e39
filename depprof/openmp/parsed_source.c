#include "depprof/openmp/parsed_source.h"

ParsedSource *parsed_source_new(SourceFile *file)
{
    ParsedSource *source = g_new(ParsedSource, 1);
    *source = (ParsedSource){
        .file = file,
        .c = file->syntax == SYNTAX_C ? c_text_new(file->text, file->size) : NULL,
        .fortran = file->syntax != SYNTAX_C ? fortran_text_new(file, file->syntax) : NULL,
    };
    for (size_t i = 0; i < file->size; i++)
        source->has_lone_returns |= file->text[i] == '\r' && file->text[i + 1] != '\n';
    return source;
}

void parsed_source_free(ParsedSource *source)
{
    if (!source)
        return;
    c_text_free(source->c);
    fortran_text_free(source->fortran);
    source_file_free(source->file);
    g_free(source);
}

GHashTable *parsed_source_cache_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)parsed_source_free);
}

const ParsedSource *parsed_source_get(GHashTable *cache, const char *path, Syntax syntax)
{
    g_autofree char *key = g_strconcat(syntax_names[syntax], " ", path, NULL);
    if (!g_hash_table_contains(cache, key)) {
        SourceFile *file = source_file_load(path, MAX_SOURCE_BYTES);
        if (file)
            file->syntax = syntax;
        g_hash_table_insert(cache, g_strdup(key), file ? parsed_source_new(file) : NULL);
    }
    return g_hash_table_lookup(cache, key);
}

DirectiveSite parsed_source_find_site(const ParsedSource *source, uint32_t line, uint32_t column)
{
    if (source->has_lone_returns)
        return (DirectiveSite){.obstacle = "its file has lines that end in CR alone"};
    if (line == 0 || line > source_file_lines(source->file))
        return (DirectiveSite){.obstacle = "its file has no such line"};
    return source->c ? c_find_site(source->c, source->file, line, column)
                     : fortran_find_site(source->fortran, line);
}

bool parsed_source_find_keyword(const ParsedSource *source, uint32_t *line, uint32_t *column)
{
    if (source->has_lone_returns || *line == 0 || *line > source_file_lines(source->file))
        return false;
    if (source->c)
        return c_find_keyword(source->c, source->file, line, column);
    *column = 0;
    return fortran_find_site(source->fortran, *line).last_line > 0;
}
