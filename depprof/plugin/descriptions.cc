/* Writes the strings of depprof/description.h, and the structures of abi.h that point to them. */
#include "depprof/plugin/steps.h"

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

static std::string place_fields(location_t place)
{
    return std::to_string(expand(place).line) + "\t" + std::to_string(expand(place).column);
}

static const std::string &file_named(const char *name)
{
    static std::map<std::string, std::string> known;
    std::string &text = known[name];
    if (text.empty()) {
        char *path = lrealpath(name);
        text = source_hash_of_file(name) + ("\t" + std::string(path));
        free(path);
    }
    return text;
}

static tree file_of(location_t place)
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

/* The C front end places a `do` or `while` loop after its keyword, so the text is searched back. */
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

/* gfortran places a loop at the end of its statement. Only the text tells DO from DO WHILE. */
static std::string keyword_fields(SourceLoop &loop)
{
    expanded_location place = expand(loop.keyword);
    if (loop.body)
        return c_keyword_fields(loop.keyword, loop.is_for);
    if (!place.file || !lang_GNU_Fortran())
        return place_fields(loop.keyword);
    std::string line = words_of_line(place.file, place.line);
    size_t found = line.find(" do ");
    if (found == std::string::npos || line.find(" do while ") == found)
        loop.is_counted_for = false;
    return std::to_string(place.line) + "\t" +
           std::to_string(found == std::string::npos ? place.column : found + 1);
}

/* Tells instances apart, and is the same before and after a constructor is cloned. */
static std::string instance_name(tree function)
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

void add_fact(SourceLoop &loop, const std::string &name, uint32_t uses, uint32_t operators,
              const std::string &operand, DependenceKind kind, location_t source, location_t sink)
{
    bool lacks_operand = operand == NO_OPERAND;
    loop.facts += "\n" + name + "\t" +
                  std::to_string(uses | (lacks_operand ? +USE_NO_OPERAND : 0)) + "\t" +
                  std::to_string(operators) + "\t" + (lacks_operand ? "" : operand) + "\t" +
                  std::to_string(kind) + "\t" + place_fields(source) + "\t" + place_fields(sink);
}

tree loop_code(SourceLoop *loop)
{
    if (!loop)
        return word(0);
    if (!loop->code) {
        std::string text = keyword_fields(*loop);
        text += "\t" + instance_name(current_function_decl) + "\t" + std::to_string(loop->hazards) +
                "\t" +
                std::to_string(!loop->is_counted_for * OBSTACLE_NOT_CANONICAL |
                               SYNTAX_BIT(unit_syntax())) +
                "\t" + std::to_string(loop->calls) + "\t" + std::to_string(is_implied(*loop)) +
                loop->facts;
        loop->code =
            static_words(sizeof(LoopCode), {file_of(loop->keyword), text_constant(text),
                                            loop_code(loop->outer), word(loop->weight),
                                            word(loop->has_recurrence * LOOP_HAS_RECURRENCE |
                                                 (loop->hazards != 0) * LOOP_HAS_HAZARD),
                                            word(loop->slots)});
    }
    return unshare_expr(loop->code);
}

tree new_site(Plan &plan, const Naming &naming, uint32_t traits, SourceLoop *home, location_t place,
              location_t read_place, const std::string &step)
{
    std::string text = place_fields(place) + "\t" + place_fields(read_place) + "\t" + naming.name;
    for (unsigned depth : {naming.scope, naming.reach, naming.varies})
        text += "\t" + std::to_string(depth);
    text += "\t" + naming.element + "\t" + naming.whole + "\t" + step + "\t" +
            std::to_string(++plan.serial);
    return static_words(sizeof(AccessSite), {file_of(place), text_constant(text), loop_code(home),
                                             word(traits | naming.traits)});
}

tree site_of(Plan &plan, MemoryAccess &access)
{
    if (!access.site)
        access.site = new_site(plan, access.naming, access.traits, access.home, access.place,
                               access.read_place, access.step);
    return unshare_expr(access.site);
}

void note_instance(tree function, location_t keyword, bool is_for)
{
    const char *file = expand(keyword).file;
    if (file && !in_system_header_at(expansion_point_location(keyword)))
        instances[file] +=
            c_keyword_fields(keyword, is_for) + "\t" + instance_name(function) + "\n";
}

/* Adds a constructor that tells the run-time of each source file, and of the loops in it. */
void describe_sources(void *, void *)
{
    if (in_lto_p || seen_error())
        return;
    tree body = NULL_TREE;
    std::set<std::string> seen;
    const char *of_no_text = source_hash_of_file("");
    /* A header that has only macros or types changes the loops too. */
    for (unsigned i = 0; i < LINEMAPS_ORDINARY_USED(line_table); i++) {
        const line_map_ordinary *map = LINEMAPS_ORDINARY_MAP_AT(line_table, i);
        if (!map->to_file || map->sysp || !seen.insert(map->to_file).second ||
            startswith(file_named(map->to_file).c_str(), of_no_text))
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
