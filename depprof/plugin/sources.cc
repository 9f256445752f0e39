/* Places in the source, and the list of its files and loops that each unit gives the run-time. */
#include "depprof/plugin/deps.h"

extern "C" {
#include "base/source_hash.h"
}

namespace deps
{

static std::map<std::string, std::string> instances; /* lines of InstanceField, by file */

static expanded_location expand(location_t place)
{
    return expand_location(
        linemap_resolve_location(line_table, place, LRK_MACRO_EXPANSION_POINT, nullptr));
}

std::string place_fields(location_t place)
{
    return std::to_string(expand(place).line) + "\t" + std::to_string(expand(place).column);
}

static std::string contents_of(const char *path)
{
    std::string contents;
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : nullptr;
    if (file) {
        contents.resize(status.st_size);
        contents.resize(fread(contents.data(), 1, contents.size(), file));
        fclose(file);
    }
    return contents;
}

static const std::string &file_named(const char *name)
{
    static std::map<std::string, std::string> known;
    std::string &text = known[name];
    if (text.empty()) {
        std::string contents = contents_of(name);
        char *path = lrealpath(name);
        text = loop_source_hash(contents.data(), contents.size()) + ("\t" + std::string(path));
        free(path);
    }
    return text;
}

tree file_of(location_t place)
{
    return text_constant(file_named(expand(place).file ?: ""));
}

/* In lower case, between spaces, and without anything but its words. */
static std::string words_of_line(const char *file, int number)
{
    std::string line = source_line(file, number);
    line = " " + line.substr(0, line.find(lang_GNU_Fortran() ? "!" : "//")) + " ";
    for (char &letter : line)
        letter = ISIDNUM(letter) ? TOLOWER(letter) : ' ';
    return line;
}

/* C's locations are just after `do` and `while`. */
static std::string c_keyword_fields(location_t keyword, bool is_for)
{
    const int most_lines_back = 8;
    expanded_location place = expand(keyword);
    if (!place.file || !lang_GNU_C() || is_for || from_macro_expansion_at(keyword))
        return place_fields(keyword);
    for (int back = 0; back < std::min(most_lines_back, place.line); back++) {
        std::string line = words_of_line(place.file, place.line - back);
        line = back ? line : line.substr(0, place.column) + " ";
        /* Not found is the largest value, and so becomes 0. */
        if (size_t column = std::max(line.rfind(" do ") + 1, line.rfind(" while ") + 1))
            return std::to_string(place.line - back) + "\t" + std::to_string(column);
    }
    return place_fields(keyword);
}

/* Fortran's locations are at the ends of statements. */
std::string keyword_fields(SourceLoop &loop)
{
    expanded_location place = expand(loop.keyword);
    if (loop.body)
        return c_keyword_fields(loop.keyword, loop.is_for);
    if (!place.file || !lang_GNU_Fortran())
        return place_fields(loop.keyword);
    std::string line = words_of_line(place.file, place.line);
    size_t found = line.find(" do ");
    if (found == std::string::npos || line.find(" do while ") == found)
        loop.obstacles |= OBSTACLE_NOT_CANONICAL;
    return std::to_string(place.line) + "\t" +
           std::to_string(found == std::string::npos ? place.column : found + 1);
}

std::string instance_name(tree function)
{
    static std::map<unsigned, std::string> names;
    static std::map<std::pair<location_t, std::string>, unsigned> namesakes;
    function = DECL_ORIGIN(function);
    std::string &name = names[DECL_UID(function)];
    if (name.empty()) {
        name = lang_hooks.decl_printable_name(function, 1);
        /* Two lambdas of one function look alike as a template's arguments. */
        unsigned number = ++namesakes[{DECL_SOURCE_LOCATION(function), name}];
        name += number > 1 ? " #" + std::to_string(number) : "";
    }
    return name;
}

void note_instance(tree function, location_t keyword, bool is_for)
{
    const char *file = expand(keyword).file;
    if (file && !in_system_header_at(expansion_point_location(keyword)))
        instances[file] +=
            c_keyword_fields(keyword, is_for) + "\t" + instance_name(function) + "\n";
}

void announce_sources(void *, void *)
{
    if (in_lto_p || seen_error())
        return;
    tree body = NULL_TREE;
    std::set<std::string> seen;
    /* A header that has only macros or types changes the loops too. */
    for (unsigned i = 0; i < LINEMAPS_ORDINARY_USED(line_table); i++) {
        const line_map_ordinary *map = LINEMAPS_ORDINARY_MAP_AT(line_table, i);
        if (!map->to_file || map->sysp || !seen.insert(map->to_file).second ||
            contents_of(map->to_file).empty())
            continue;
        tree listing = text_constant(instances[map->to_file] + "\n" + file_named(map->to_file));
        append_to_statement_list(hook_call("source", listing, false), &body);
    }
    if (!body)
        return;
    cgraph_build_static_cdtor('I', body, DEFAULT_INIT_PRIORITY);
    symtab->process_new_functions();
}

} // namespace deps
