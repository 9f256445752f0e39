#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/lookahead/refusal.h"
#include "collector/lookahead/sampler.h"
#include "collector/lookahead/sampler.skel.h"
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

static void may_goto_is_tried_only_where_it_is_cheap(void **state G_GNUC_UNUSED)
{
    static const char *const bounded[] = {"6.1.0-50-amd64", "6.8.0-100-generic", "6.12.117+deb13",
                                          "6.18.5",         "6.18.43",           "6.18+unreleased",
                                          "6.19.44"};
    static const char *const may_goto[] = {"6.18.44",   "6.18.100-1-lts", "7.0.0-14-generic",
                                           "7.3-amd64", "7.10.1",         "10.0.1"};
    for (size_t i = 0; i < G_N_ELEMENTS(bounded); i++)
        assert_int_equal(sampler_loop_for_kernel(bounded[i]), LOOP_BOUNDED);
    for (size_t i = 0; i < G_N_ELEMENTS(may_goto); i++)
        assert_int_equal(sampler_loop_for_kernel(may_goto[i]), LOOP_MAY_GOTO);
}

/*
 * Clang may split a static structure into variables that each keep the whole type. Some kernels
 * then refuse the BTF. libbpf goes on without it, so no function is global, and the verifier fills
 * the machine's memory.
 */
static void each_variable_is_as_large_as_its_type(void **state G_GNUC_UNUSED)
{
    struct sampler_bpf *bpf = sampler_bpf__open();
    const struct btf *types = bpf_object__btf(bpf->obj);
    const struct btf_type *section =
        btf__type_by_id(types, btf__find_by_name_kind(types, ".bss", BTF_KIND_DATASEC));
    const struct btf_var_secinfo *variables = btf_var_secinfos(section);
    for (int i = 0; i < btf_vlen(section); i++)
        assert_int_equal(variables[i].size, btf__resolve_size(types, variables[i].type));
    sampler_bpf__destroy(bpf);
}

static void forks_are_followed_only_for_a_process_and_at_its_cost(void **state G_GNUC_UNUSED)
{
    g_autoptr(Sampler) sampler = sampler_load(false, NULL);
    if (!sampler) {
        print_message("it needs the rights to load the BPF program\n");
        skip();
        return;
    }
    const struct sampler_bpf *bpf = sampler->skeleton;
    assert_true(sampler_add_target(sampler, (FilterKey){FILTER_CGROUP, 0}, (FilterEntry){0}, NULL));
    assert_null(bpf->links.follow_fork);
    assert_null(bpf->links.follow_exit);

    FilterKey self = {FILTER_PROCESS, getpid()};
    FilterEntry entry = {.account = 3, .has_children = true};
    assert_true(sampler_add_target(sampler, self, entry, NULL));
    const struct bpf_link *link = bpf->links.follow_fork;
    assert_true(sampler_add_target(sampler, self, entry, NULL));
    assert_ptr_equal(bpf->links.follow_fork, link);

    for (int i = 0; i < 100; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(0);
        assert_int_equal(waitpid(child, NULL, 0), child);
    }
    assert_true(sampler->accounts[entry.account].forks_ns > 0);
    assert_int_equal(sampler->accounts[0].forks_ns, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verifiers_own_reason_is_given),
        cmocka_unit_test(may_goto_is_tried_only_where_it_is_cheap),
        cmocka_unit_test(each_variable_is_as_large_as_its_type),
        cmocka_unit_test(forks_are_followed_only_for_a_process_and_at_its_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
