/* Any bytes as a source file of each syntax, with a loop sought at the start of each line. */
#include "depprof/openmp/parsed_source.h"
#include "depprof/openmp/patch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void patch_every_line(const char *name, const uint8_t *data, size_t size)
{
    SourceFile *file = source_file_new(name, (const char *)data, size);
    g_autoptr(ParsedSource) source = parsed_source_new(file);
    g_array_unref(source->c ? c_list_regions(source->c, file)
                            : fortran_list_regions(source->fortran));
    for (uint32_t line = 1; line <= source_file_lines(file); line++) {
        DirectiveSite site = parsed_source_find_site(
            source, line, 1 + strspn(file->text + source_line_start(file, line), " "));
        if (site.obstacle)
            continue;
        g_autoptr(GPtrArray) insertions = g_ptr_array_new();
        g_ptr_array_add(insertions, &(Insertion){site.offset, NULL, "private(i)"});
        g_autoptr(GString) text = patch_apply(file, insertions);
        g_assert(site.last_line >= line && text->len > size);
        patch_append(text, name, file, insertions);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    patch_every_line("a.c", data, size);
    patch_every_line("a.f90", data, size);
    patch_every_line("a.f", data, size);
    return 0;
}
