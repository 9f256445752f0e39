#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "collector/lookahead/refusal.h"
#include "tests/support/toolchain.h"

static void the_verifiers_own_reason_is_given(void **state G_GNUC_UNUSED)
{
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
        print_message("it needs a kernel with BTF\n");
        skip();
    }
    static const struct {
        const char *log, *expected;
    } cases[] = {
        {"Func#3 is global and valid. Skipping.\nBPF program is too large. Processed 1000001 insn\n"
         "verification time 903812 usec\nstack depth 56+72\nprocessed 1000001 insns (limit "
         "1000000)\n",
         "with \"BPF program is too large. Processed 1000001 insn\";"},
        {"The sequence of 8193 jumps is too complex.\nverification time 7 usec\n",
         "with \"The sequence of 8193 jumps is too complex.\";"},
        {"unknown opcode e5\n", "with \"unknown opcode e5\";"},
        {"verification time 7 usec\nstack depth 8\n", "cannot load the BPF program"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        assert_false(refusal_explain(E2BIG, cases[i].log, &error));
        assert_non_null(strstr(error->message, cases[i].expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verifiers_own_reason_is_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
