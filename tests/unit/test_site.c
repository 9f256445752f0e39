/* In each case @ marks the loop. Every loop that gets a directive must satisfy the compiler. */
#include "tests/support/toolchain.h"

#include "depprof/openmp/parsed_source.h"
#include "depprof/openmp/patch.h"

typedef struct {
    const char *text;
    const char *obstacle; /* a part of it, or NULL */
} Case;

static const Case c_cases[] = {
    {"@for (i = 0; i < n; i++) a[i] = 0;", NULL},
    {"@for (int k = n - 1; 0 <= k; --k) a[k] = 0;", NULL},
    {"@for (int *p = a; p != a + n; p += 1) *p = 0;", NULL},
    {"@for (i = 0; i < n << 1; i = i + 2 * n) a[i] = 0;", NULL},
    {"@for (i = 0; i < s.i; i = 2 + i) a[i] = 0;", NULL},
    {"@for (i = 0; i < static_cast<int>(v.size()); i++) a[i] = 0;", NULL},
    {"@for (std::size_t k = 0; k < std::min<int>(n, 4); k++) a[k] = 0;", NULL},
    {"@for (i = n; i > 0; i += -2) a[i] = 0;", NULL},
    {"@for (i = n; i >= 0; i = i - 2) a[i] = 0;", NULL},
    {"@for (i = 0; i < n; i += j - 1) a[i] = 0;", NULL},
    {"@for (auto &x : v) x = 1'000;", NULL},
    {"if (n) @for (i = 0; i < n; i++) a[i] = 0; else a[0] = 1;", NULL},
    {"for (j = 0; j < n; j++) @for (i = 0; i < n; i++) a[i] = 0;", NULL},
    {"/* for (;;) */ @for (i = 0; /* ; */ i < n; // )\n i++) a[i] = ')';", NULL},
    {"j = 0; \\\n@for (i = 0; i < n; i++) a[i] = 0;", NULL},
    {"again: @for (i = 0; i < n; i++) a[i] = 0; if (a[0]) goto again;", NULL},
    {"@for (i = 0; i < n; i++) for (j = 0; j < n; j++) if (a[j]) break;", NULL},
    {"@for (i = 0; i < n; i++) switch (a[i]) { case 1: break; default: continue; }", NULL},
    {"@for (i = 0; i < n; i++) do { if (a[i]) break; } while (0);", NULL},
    {"@for (i = 0; i < n; i++) { if (a[i]) goto next; a[i] = 1; next:; }", NULL},
    {"@for (i = 0; i < n; i++) a[i] = [&](int k) { return k; }(i);", NULL},
    {"@for (i = 0; i < n; i++) try { throw 1; } catch (int) {}", NULL},
    {"@for (i = 0; i < n; i++) a[i] = R\"x(\" } return)x\"[0] + \"break\\\"}\"[0];", NULL},
    {"@for (i = 0; i < n; i++) if (n) a[i] = 0; else if (j) a[i] = 1; return;", NULL},
    {"@for (i = 0; i < n; i++) {\n#if 0\n} don't\n#endif\n}", NULL},
    {"@for (i = 0; i < n; i++) {\n#ifdef A\nif (n) {\n#else\nif (j) {\n#endif\n}}", NULL},
    {"#define EACH(k, n) for (int k = 0; k < (n); k++)\n@EACH(x, n + 1) a[x] = 0;", NULL},
    {"#define ALL for (i = 0; i < n; i++)\n@ALL { a[i] = 0; }", NULL},
    {"#pragma omp parallel for\nfor (j = 0; j < n; j++);\n@for (i = 0; i < n; i++);", NULL},
    {"[&] { @for (int k = 0; k < n; k++) a[k] = 0; }();", NULL},
    {"@while (i < n) a[i++] = 0;", "while"},
    {"@do a[i++] = 0; while (i < n);", "while"},
    {"@top: a[i++] = 0; if (i < n) goto top;", "goto"},
    {"@for (; i < n; i++);", "begin"},
    {"@for (i = 0, j = 0; i < n; i++);", "begin"},
    {"@for (int k, i = 0; i < n; i++);", "begin"},
    {"@for (int k{0}; k < n; k++);", "begin"},
    {"@for (s.i = 0; s.i < n; s.i++);", "begin"},
    {"@for (i = 0; i < n && j; i++);", "test"},
    {"@for (i = 0; i * i < n; i++);", "test"},
    {"@for (i = 0; i < n - i; i++);", "test"},
    {"@for (i = 0; i < n < j; i++);", "test"},
    {"@for (i = 0; i < n--; i++);", "test"},
    {"@for (i = 0; (i < n); i++);", "test"},
    {"@for (i = 0; a[i]; i++);", "test"},
    {"@for (i = 0; i < n; i++, j++);", "step"},
    {"@for (i = 1; i < n; i *= 2);", "step"},
    {"@for (i = 1; i < n; i += i);", "step"},
    {"@for (i = 0; i != n; i += 2);", "step"},
    {"@for (i = 0; i < n; i = i + 1 | 1);", "step"},
    {"@for (i = 0; i < n;) i++;", "step"},
    {"@for (unsigned k = n - 1; k < n; k--);", "leads away"},
    {"@for (i = n; 0 < i; i = i + 1);", "leads away"},
    {"@for (i = 0; i < n; i++) if (a[i]) break;", "jumps out"},
    {"@for (i = 0; i < n; i++) { while (j) j--; if (a[i]) { break; } }", "jumps out"},
    {"@for (i = 0; i < n; i++) if (n) a[i] = 0; else return;", "jumps out"},
    {"@for (i = 0; i < n; i++) if (a[i]) goto out; out:;", "jumps out"},
    {"@for (i = 0; i < n; i++) if (a[i]) throw 1;", "jumps out"},
    {"goto in; @for (i = 0; i < n; i++) { in:; }", "jumps into"},
    {"switch (n) { case 0: @for (i = 0; i < n; i++) { case 1:; } }", "jumps into"},
    {"#pragma omp parallel for\n@for (i = 0; i < n; i++);", "governs"},
    {"#pragma omp parallel\n{ j = 0;\n@for (i = 0; i < n; i++); }", "governs"},
    {"@for (i = 0; i < n; i++) {\n# pragma omp critical\nj++; }", "holds OpenMP"},
    {"#pragma GCC ivdep\n@for (i = 0; i < n; i++);", "another directive"},
    {"_Pragma(\"omp simd\") @for (i = 0; i < n; i++);", "another directive"},
    {"@FOREIGN(i) a[i] = 0;", "macro"},
    {"#define DOWN(k) for (k = n; k--;)\n@DOWN(i) a[i] = 0;", "test"},
    {"#define CLEAR do { for (i = 0; i < n; i++); } while (0)\n@CLEAR;", "macro"},
    {"#define CLEAR @for (i = 0; i < n; i++);\nCLEAR;", "definition"},
    {"TIMED(@for (i = 0; i < n; i++));", "argument"},
    {"} constexpr int g() { @for (int i = 0; i < 9; i++); return 0;", "constexpr"},
    {"#line 7\n@for (i = 0; i < n; i++);", "#line"},
    {"j = 0;\r@for (i = 0; i < n; i++);", "CR alone"},
};

static const Case free_cases[] = {
    {"@do i = 1, n\n a(i) = 0\nend do", NULL},
    {"outer: DO i = max(1, j), & ! to\n ! n\n & @n, 2\n if (a(i) > 0) cycle outer\nENDDO outer",
     NULL},
    {"j = 1; @do i = 1, n; a(i) = 0; end do", NULL},
    {"@do i = 1, n\n do j = 1, n\n if (a(j) > 0) exit\n end do\nend do\nreturn", NULL},
    {"@do i = 1, n\n in: do\n exit in\n end do in\n print *, 'it''s; exit !'\nend do", NULL},
    {"@do 10 i = 1, n\n if (a(i) > 0) go to 10\n a(i) = 1\n10 continue", NULL},
    {"@do i = 1, n\n exit = 1\n done = 1.5\nend do", NULL},
    {"!$omp parallel do\ndo j = 1, n\nend do\n!$omp end parallel do\n@do i = 1, n\nend do", NULL},
    {"@do while (i < n)\n i = i + 1\nend do", "while"},
    {"@do concurrent (i = 1:n)\n a(i) = 0\nend do", "concurrent"},
    {"@a = 0", "not written"},
    {"@do i = 1, n; do j = 1, n; end do; end do", "several"},
    {"@do i = 1, n\n if (a(i) > 0) exit\nend do", "jumps out"},
    {"@do i = 1, n\n if (a(i) > 0) return\nend do", "jumps out"},
    {"@do i = 1, n\n if (a(i) > 0) goto 20\nend do\n20 continue", "jumps out"},
    {"@do i = 1, n\n if (a(i)) 10, 10, 20\n10 end do\n20 continue", "jumps out"},
    {"o: do j = 1, n\n@do i = 1, n\n cycle o\nend do\nend do o", "jumps out"},
    {"do 10 j = 1, n\n@do 10 i = 1, n\n10 a(i) = 0", "shares"},
    {"20 @do i = 1, n\nend do", "label"},
    {"!$OMP PARALLEL DO\ndo j = 1, n\n@do i = 1, n\nend do\nend do", "governs"},
    {"!$omp parallel\nj = 1\n@do i = 1, n\nend do\n!$omp end parallel", "governs"},
    {"!GCC$ ivdep\n@do i = 1, n\nend do", "another directive"},
    {"contains\npure real function g()\n@do i = 1, n\nend do\nend function", "pure"},
    {"@do i = 1, n\n", "cannot be followed"},
};

static const Case fixed_cases[] = {
    {"      @DO 10 I = 1, N\nC     RETURN\n   10 A(I) = 0", NULL},
    {"      D O 10, J = 1,\n* more\n     & @N\n      DO 10 I = 1, N\n   10 CONTINUE", NULL},
    {"\t@do i = 1,\n\t1 n\n\tend do", NULL},
    {"      @DO 10 I = 1. 5\n   10 CONTINUE", "not written"},
    {"C$OMP PARALLEL DO\n      @DO I = 1, N\n      END DO", "governs"},
};

/* The text with its directive, if it gets one. */
static GString *check_case(const char *name, const char *text, const char *obstacle)
{
    size_t mark = strchr(text, '@') - text;
    g_autoptr(GString) plain = g_string_erase(g_string_new(text), mark, 1);
    SourceFile *file = source_file_new(name, plain->str, plain->len);
    g_autoptr(ParsedSource) source = parsed_source_new(file);
    uint32_t line = source_line_at(file, mark);
    DirectiveSite site =
        parsed_source_find_site(source, line, mark - source_line_start(file, line) + 1);
    if (obstacle ? !strstr(site.obstacle ?: "", obstacle) : site.obstacle != NULL)
        fail_msg("%s\nhas the obstacle: %s", text, site.obstacle ?: "none");
    if (obstacle)
        return g_string_new(NULL);
    Insertion insertion = {site.offset, "A remark.",
                           "private(long_name_of_a_variable_1, long_name_of_a_variable_2, "
                           "long_name_of_a_variable_3) schedule(dynamic)"};
    g_autoptr(GPtrArray) insertions = g_ptr_array_new();
    g_ptr_array_add(insertions, &insertion);
    return patch_apply(file, insertions);
}

static void check_cases(const char *compiler, const char *name, const char *head,
                        const char *const frame[3], const Case *cases, size_t count)
{
    g_autoptr(GString) all = g_string_new(head);
    for (size_t i = 0; i < 2 * count; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_string_printf(text, "%s%zu%s%s%s", frame[0], i, frame[1], cases[i / 2].text, frame[2]);
        if (i % 2)
            g_string_replace(text, "\n", "\r\n", 0);
        g_autoptr(GString) patched = check_case(name, text->str, cases[i / 2].obstacle);
        g_string_append(all, patched->str);
    }
    assert_true(g_file_set_contents(name, all->str, -1, NULL));
    shell("%s -w -fopenmp -c %s && nm cases.o | grep -q GOMP_parallel", compiler, name);
}

#define NAMES "long_name_of_a_variable_1, long_name_of_a_variable_2"

static void c_loops(void **state G_GNUC_UNUSED)
{
    const char *const frame[] = {
        "void f", "(int n, int *a) {\nint i, j, " NAMES ", long_name_of_a_variable_3;\n", "\n}\n"};
    check_cases("g++", "cases.cc", "#include <vector>\nstd::vector<int> v; struct { int i; } s;\n",
                frame, c_cases, G_N_ELEMENTS(c_cases));
}

static const char *const fortran_frame[] = {
    "      subroutine f", "(n, a)\n      real a(n), " NAMES "\n", "\n      end\n"};

static void free_form_loops(void **state G_GNUC_UNUSED)
{
    check_cases("gfortran", "cases.F90", "", fortran_frame, free_cases, G_N_ELEMENTS(free_cases));
}

static void fixed_form_loops(void **state G_GNUC_UNUSED)
{
    check_cases("gfortran", "cases.f", "", fortran_frame, fixed_cases, G_N_ELEMENTS(fixed_cases));
}

static void deep_nesting_is_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) text = g_string_new("void f() { @for (i = 0; i < n; i++)");
    for (int i = 0; i < 100000; i++)
        g_string_append(text, " if (n)");
    g_string_append(text, "; }");
    g_string_free(check_case("a.c", text->str, "cannot be followed"), TRUE);
}

/* Random lines get directives, and git must make of the patch what patch_apply() makes. */
static void check_random_patch(GRand *random, const char *name, GString *patch)
{
    static const char *const lines[] = {"for", "\tfor", "  x; for", "", "for for", "--- a/x \\"};
    const char *ending = g_rand_boolean(random) ? "\n" : "\r\n";
    g_autoptr(GString) text = g_string_new(g_rand_boolean(random) ? "\xef\xbb\xbf" : "");
    for (int count = g_rand_int_range(random, 0, 40); count > 0; count--)
        g_string_append_printf(text, "%s%s", lines[g_rand_int(random) % G_N_ELEMENTS(lines)],
                               ending);
    g_string_append_printf(text, "for%s", g_rand_boolean(random) ? ending : "");

    g_autoptr(SourceFile) file = source_file_new(name, text->str, text->len);
    g_autoptr(GPtrArray) insertions = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = text->str; (at = strstr(at, "for")); at++)
        if (g_rand_int(random) % 4 == 0)
            g_ptr_array_add(insertions,
                            g_memdup2(&(Insertion){at - text->str, NULL, ""}, sizeof(Insertion)));
    patch_append(patch, name, file, insertions);
    g_autoptr(GString) expected = patch_apply(file, insertions);
    g_autofree char *given = g_build_filename("repository", "given", name, NULL);
    g_autofree char *wanted = g_build_filename("wanted", name, NULL);
    assert_true(g_file_set_contents(given, text->str, text->len, NULL));
    assert_true(g_file_set_contents(wanted, expected->str, expected->len, NULL));
}

static void patches_apply(void **state G_GNUC_UNUSED)
{
    static const char *const names[] = {"a",       "two words", "-dash", "tab\t",
                                        "quote\"", "back\\",    "grüße", "\xff"};
    shell("git init -q repository && mkdir repository/given wanted");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) patch = g_string_new(NULL);
    for (unsigned i = 0; i < 300; i++) {
        g_autofree char *name = g_strdup_printf("%s%u.c", names[i % G_N_ELEMENTS(names)], i);
        check_random_patch(random, name, patch);
    }
    assert_true(g_file_set_contents("patch", patch->str, patch->len, NULL));
    shell("cp -r repository/given plain && cd plain && patch -s --binary -p1 <../patch && "
          "diff -r . ../wanted");
    /* GNU patch 2.8 makes no file with a newline in its name. */
    for (unsigned i = 0; i < 30; i++) {
        g_autofree char *name = g_strdup_printf("line\n%u.c", i);
        check_random_patch(random, name, patch);
    }
    assert_true(g_file_set_contents("patch", patch->str, patch->len, NULL));
    shell("cd repository/given && git apply --whitespace=nowarn ../../patch && "
          "diff -r . ../../wanted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_loops),          cmocka_unit_test(free_form_loops),
        cmocka_unit_test(fixed_form_loops), cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(patches_apply),
    };
    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
