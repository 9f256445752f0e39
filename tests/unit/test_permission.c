/* Random modes, owners and ACLs, against the kernel's own answer. */
#include <fcntl.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/permission.h"
#include "base/scratch.h"
#include "tests/support/toolchain.h"

enum {
    NOBODY = 65534,
    STRANGER = 54321,
};

static uint32_t any_id(GRand *random)
{
    return (uint32_t[]){0, NOBODY, STRANGER}[g_rand_int_range(random, 0, 3)];
}

static uint16_t any_rights(GRand *random)
{
    uint32_t bits = g_rand_int(random);
    return (bits | bits >> 3) & S_IRWXO;
}

static void shuffle(const char *path, GRand *random)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[6];
    } acl = {{POSIX_ACL_XATTR_VERSION}, {{0}}};
    static const uint16_t tags[] = {ACL_USER_OBJ, ACL_USER, ACL_GROUP_OBJ,
                                    ACL_GROUP,    ACL_MASK, ACL_OTHER};
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
        acl.entries[i] =
            (struct posix_acl_xattr_entry){tags[i], any_rights(random), any_id(random)};
    assert_int_equal(chown(path, any_id(random), any_id(random)), 0);
    assert_int_equal(setxattr(path, "system.posix_acl_access", &acl, sizeof acl, 0), 0);
    if (g_rand_boolean(random))
        assert_int_equal(removexattr(path, "system.posix_acl_access"), 0);
}

static bool kernel_allows(uid_t user, gid_t group, const char *path)
{
    setfsgid(group);
    setfsuid(user);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    setfsuid(0);
    setfsgid(0);
    return fd >= 0 && close(fd) == 0;
}

static void the_kernel_agrees(void **state G_GNUC_UNUSED)
{
    if (geteuid() != 0)
        skip();
    assert_int_equal(setgroups(0, NULL), 0);
    g_autoptr(Scratch) folder = scratch_new(NULL);
    g_autofree char *file = g_build_filename(folder, "file", NULL);
    assert_true(g_file_set_contents(file, "text", -1, NULL));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned public = 0;
    for (int round = 0; round < 1000; round++) {
        shuffle(folder, random);
        shuffle(file, random);
        struct stat status;
        assert_int_equal(stat(file, &status), 0);
        assert_int_equal(permission_can_read(NOBODY, file, &status),
                         kernel_allows(NOBODY, getpwuid(NOBODY)->pw_gid, file));
        /* A user without an account may be in any group. */
        if (permission_can_read(STRANGER, file, &status))
            assert_true(kernel_allows(STRANGER, any_id(random), file));
        if (permission_can_read(ANY_USER, file, &status)) {
            assert_true(kernel_allows(STRANGER + 1, any_id(random), file));
            public++;
        }
    }
    assert_true(public > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_kernel_agrees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
