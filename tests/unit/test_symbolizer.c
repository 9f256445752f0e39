/* Source positions and names, checked against llvm-symbolizer and binutils. */
#include <string.h>

#include "binary/elf/names.h"
#include "binary/elf/range_map.h"
#include "binary/symbols/identify.h"
#include "binary/symbols/protocol.h"
#include "tests/support/locations.h"

static const char *const linkers[] = {"bfd", "lld", "mold"};

static void assert_agrees_with_llvm(const char *path)
{
    list_instructions(path);
    g_autoptr(GPtrArray) locations = locate_afresh(path, NULL);
    g_autofree char *output =
        shell_output("llvm-symbolizer --functions=short -e %s < addresses", path);
    g_auto(GStrv) answers = g_strsplit(output, "\n\n", -1);
    size_t deepest = 0;
    for (size_t i = 0; i < locations->len; i++) {
        const Location *location = locations->pdata[i];
        g_autofree char *text = location_text(location);
        /* Outside the functions that DWARF describes, only we go on to the symbols. */
        if (g_str_has_prefix(answers[i], "??\n"))
            assert_string_equal(strchr(text, '\n'), strchr(answers[i], '\n'));
        else
            assert_string_equal(text, answers[i]);
        deepest = MAX(deepest, location->frames->len);
    }
    assert_int_equal(deepest, 3);
}

static void positions_agree_with_llvm_for_every_toolchain(void **state G_GNUC_UNUSED)
{
    const char *compilers[] = {"gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4",
                               "clang -gdwarf-5"};
    shell("mkdir -p source; cp $PROGRAMS/inlining.c source");
    for (size_t compiler = 0; compiler < G_N_ELEMENTS(compilers); compiler++) {
        shell("%s -O2 -fPIC -c source/inlining.c", compilers[compiler]);
        for (size_t linker = 0; linker < G_N_ELEMENTS(linkers); linker++) {
            const char *kinds[] = {"-pie", "-no-pie", "-shared"};
            shell("gcc -fuse-ld=%s %s inlining.o -o program", linkers[linker],
                  kinds[(compiler + linker) % 3]);
            assert_agrees_with_llvm("program");
        }
    }
}

static void link_time_optimization_is_followed(void **state G_GNUC_UNUSED)
{
    shell("gcc -O2 -g -flto $PROGRAMS/inlining.c -o program");
    assert_agrees_with_llvm("program");
}

static void every_form_of_line_table_is_read(void **state G_GNUC_UNUSED)
{
    const char *compilers[] = {"clang-19 -g -fpseudo-probe-for-profiling", "gcc -gdwarf-3",
                               "clang -gdwarf-2", "clang -g -gdwarf64"};
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        shell("%s -O2 $PROGRAMS/inlining.c -o program", compilers[i]);
        assert_agrees_with_llvm("program");
    }
}

static void assert_function(const char *path, uint64_t address, const char *name, uint64_t start)
{
    shell("echo %lx > addresses", address);
    g_autoptr(GPtrArray) locations = locate_afresh(path, NULL);
    const Location *location = locations->pdata[0];
    assert_string_equal(outermost_frame(location)->function, name);
    assert_int_equal(location->function_start, start);
}

static void a_cold_part_belongs_to_its_function(void **state G_GNUC_UNUSED)
{
    shell("gcc -O2 -g $PROGRAMS/inlining.c -o program; strip -g program -o symbols");
    uint64_t cold = symbol_address("program", "outer.cold");
    assert_function("program", cold + 2, "outer", symbol_address("program", "outer"));
    assert_function("symbols", cold + 2, "outer", symbol_address("program", "outer"));
}

static void stripped_code_has_bounds_and_only_true_names(void **state G_GNUC_UNUSED)
{
    const char *kinds[] = {"-shared", "-static", "-no-pie -fno-pic -fno-dwarf2-cfi-asm"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        shell("gcc -O2 -fPIC %s $PROGRAMS/inlining.c -o program; strip program -o bare", kinds[i]);
        uint64_t exported = symbol_address("program", "exported");
        uint64_t outer = symbol_address("program", "outer");
        assert_function("bare", exported + 9, i == 0 ? "exported" : "", exported);
        assert_function("bare", outer + 9, "", outer);
    }
}

/* The compiler's own call shows where the stub is, whatever the linker's layout. */
static void assert_stub(const char *link_flags, int call, const char *name)
{
    shell("gcc %s inlining.o -o program", link_flags);
    g_autofree char *target = shell_output(
        "objdump -d --disassemble=exported program | sed -n 's/.*\\tcall *//p' | sed -n %dp", call);
    uint64_t stub = g_ascii_strtoull(target, NULL, 16);
    assert_function("program", stub, name, stub);
    assert_function("program", stub + 4, name, stub);
}

static void stubs_are_named_for_their_functions(void **state G_GNUC_UNUSED)
{
    shell("gcc -O2 -fcf-protection -c $PROGRAMS/inlining.c");
    for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++) {
        g_autofree char *lazy = g_strdup_printf("-fuse-ld=%s", linkers[i]);
        g_autofree char *fixed = g_strdup_printf("-fuse-ld=%s -static", linkers[i]);
        assert_stub(lazy, 1, "strlen@plt");
        assert_stub(lazy, 3, "puts@plt");
        assert_stub(fixed, 1, "strlen@plt");
    }
    assert_stub("-Wl,-z,ibtplt,-z,now", 3, "puts@plt");
}

static void names_are_demangled(void **state G_GNUC_UNUSED)
{
    const char *builds[] = {"g++ -g", "clang++ -g", "g++"};
    const char *names[][2] = {
        {"_ZN6shapes3BoxIiE4growEi.*", "shapes::Box<int>::grow"},
        {"_ZN6shapesL6hiddenEi", "shapes::hidden"},
        {"_ZZ4mainEN5Local3runEi", "main::Local::run"},
        {"_ZN4core.*", "core::fmt::write"},
        {"_RNv.*", "mycrate::foo::bar"},
    };
    for (size_t build = 0; build < G_N_ELEMENTS(builds); build++) {
        shell("%s -O1 $PROGRAMS/mangled.cc -o program", builds[build]);
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            uint64_t start = symbol_address("program", names[i][0]);
            assert_function("program", start + 1, names[i][1], start);
        }
    }
}

static void dropped_code_lends_no_names_or_lines(void **state G_GNUC_UNUSED)
{
    shell("gcc -O2 -g -DWITH_DEAD_CODE -ffunction-sections -Wl,--gc-sections "
          "$PROGRAMS/inlining.c -o program");
    g_autofree char *dead_line = shell_output("grep -n 'sink++' $PROGRAMS/inlining.c");
    list_instructions("program");
    g_autoptr(GPtrArray) locations = locate_afresh("program", NULL);
    for (size_t i = 0; i < locations->len; i++) {
        const Frame *frame = outermost_frame(locations->pdata[i]);
        assert_string_not_equal(frame->function, "dead");
        assert_int_not_equal(frame->line, g_ascii_strtoull(dead_line, NULL, 10));
    }
}

static void names_are_tidy_and_bounded(void **state G_GNUC_UNUSED)
{
    const char *files[][3] = {
        {"/src/build", "../lib/a.c", "/src/lib/a.c"},
        {"/src", "/usr/include/a.h", "/usr/include/a.h"},
        {"./malloc", "./malloc/arena.c", "malloc/arena.c"},
        {"./string", "../sysdeps/a.S", "sysdeps/a.S"},
        {NULL, "../a.c", "../a.c"},
        {"/", "\xff.c", "/\xef\xbf\xbd.c"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *name = name_of_file(files[i][0], files[i][1]);
        assert_string_equal(name, files[i][2]);
    }
    g_autofree char *endless = g_strnfill(5000, '\xff');
    g_autofree char *cut = name_of_function(endless);
    assert_true(strlen(cut) <= MAX_NAME_BYTES && g_utf8_validate(cut, -1, NULL));
    assert_true(g_str_has_suffix(cut, "..."));
}

static void range_maps_agree_with_a_linear_search(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 300; round++) {
        RangeMap *map = range_map_new();
        int starts[20], ends[20];
        for (int i = 0; i < 20; i++) {
            starts[i] = g_rand_int_range(random, 0, 80);
            ends[i] = starts[i] + g_rand_int_range(random, 0, 20);
            range_map_add(map, starts[i], ends[i], i);
        }
        range_map_seal(map);
        for (int address = 0; address < 101; address++) {
            int best = -1;
            for (int i = 0; i < 20; i++)
                if (starts[i] <= address && address < ends[i] &&
                    (best < 0 || starts[i] > starts[best] ||
                     (starts[i] == starts[best] && ends[i] <= ends[best])))
                    best = i;
            const AddressRange *found = range_map_find(map, address);
            assert_int_equal(found ? (int)found->value : -1, best);
        }
        range_map_free(map);
    }
}

static void files_are_identified_in_a_worker(void **state G_GNUC_UNUSED)
{
    shell("gcc $PROGRAMS/inlining.c -o program; mkfifo fifo; echo text > text");
    g_autoptr(Image) image = must_open_image("program");
    g_autoptr(Module) module = identify_file("program", NULL);
    assert_string_equal(module->build_id, image_module(image)->build_id);
    assert_string_equal(module->code_hash, image_module(image)->code_hash);

    const char *refusals[][2] = {{"fifo", "fifo is not a regular file"},
                                 {"text", "text is not an ELF file"},
                                 {"none", "cannot open none: No such file or directory"}};
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        g_autoptr(GError) error = NULL;
        assert_null(identify_file(refusals[i][0], &error));
        assert_string_equal(error->message, refusals[i][1]);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], WORKER_ARGUMENT) == 0)
        worker_main(symbolizer_serve);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(positions_agree_with_llvm_for_every_toolchain),
        cmocka_unit_test(link_time_optimization_is_followed),
        cmocka_unit_test(every_form_of_line_table_is_read),
        cmocka_unit_test(a_cold_part_belongs_to_its_function),
        cmocka_unit_test(stripped_code_has_bounds_and_only_true_names),
        cmocka_unit_test(stubs_are_named_for_their_functions),
        cmocka_unit_test(names_are_demangled),
        cmocka_unit_test(dropped_code_lends_no_names_or_lines),
        cmocka_unit_test(names_are_tidy_and_bounded),
        cmocka_unit_test(range_maps_agree_with_a_linear_search),
        cmocka_unit_test(files_are_identified_in_a_worker),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
