#include "base/permission.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/path.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum {
    MAX_ACL_BYTES = 65536,
};

/* What is not known of a reader counts against them: any entry that might be theirs must allow. */
typedef struct {
    uid_t user;
    const gid_t *groups;
    int group_count;
    bool has_no_other_groups;
} Reader;

typedef struct posix_acl_xattr_entry Entry;

static bool is_group_entry(const Entry *entry)
{
    return entry->e_tag == ACL_GROUP_OBJ || entry->e_tag == ACL_GROUP;
}

/*
 * The Entry of the named users and of all groups, before the mask, which is the group bits of the
 * mode. NULL if they cannot be read.
 */
static GArray *masked_entries(const char *path, const struct stat *status)
{
    g_autofree char *bytes = g_malloc(MAX_ACL_BYTES);
    ssize_t size = getxattr(path, ACL_ATTRIBUTE, bytes, MAX_ACL_BYTES);
    if (size < 0 && errno != ENODATA && errno != ENOTSUP)
        return NULL;
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    /* Like the kernel, it passes over an ACL whose mask is empty. */
    if (size <= 0 || !(status->st_mode & S_IRWXG))
        return g_array_append_vals(entries, &(Entry){ACL_GROUP_OBJ, S_IRWXO, status->st_gid}, 1);
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof(Entry) <= (size_t)size;
         at += sizeof(Entry)) {
        Entry entry = *(const Entry *)(bytes + at);
        entry.e_id = entry.e_tag == ACL_GROUP_OBJ ? status->st_gid : entry.e_id;
        if (entry.e_tag == ACL_USER || is_group_entry(&entry))
            g_array_append_val(entries, entry);
    }
    return entries;
}

static bool is_member(const Reader *reader, gid_t group)
{
    for (int i = 0; i < reader->group_count; i++)
        if (reader->groups[i] == group)
            return true;
    return false;
}

/* `right` is ACL_READ or ACL_EXECUTE. The order of the checks is that of acl(5). */
static bool allows(int fd, const Reader *reader, unsigned right)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || S_ISLNK(status.st_mode))
        return false;
    if (status.st_uid == reader->user)
        return status.st_mode >> 6 & right;
    const char *path = FD_PATH(fd);
    g_autoptr(GArray) entries = masked_entries(path, &status);
    if (!entries)
        return false;
    bool is_in_group = false, own_group_allows = false, all_groups_allow = true;
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        bool entry_allows = entry->e_perm & status.st_mode >> 3 & right;
        if (is_group_entry(entry)) {
            is_in_group |= is_member(reader, entry->e_id);
            own_group_allows |= is_member(reader, entry->e_id) && entry_allows;
            all_groups_allow &= entry_allows;
        } else if (entry->e_id == reader->user || (reader->user == ANY_USER && !entry_allows)) {
            return entry_allows;
        }
    }
    if (is_in_group)
        return own_group_allows;
    return (status.st_mode & right) && (reader->has_no_other_groups || all_groups_allow);
}

/*
 * Goes down the file's real path by descriptors, so that nothing can be swapped on the way. The
 * reader is taken to be able to enter the folders that hold `reached`, unless that is NULL.
 */
static bool can_read(const Reader *reader, const char *path, const char *reached,
                     struct stat *status)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real)
        return false;
    g_auto(GStrv) names = g_strsplit(real + 1, "/", -1);
    g_autoptr(GString) folder = g_string_new(NULL);
    AUTO_FD int fd = open("/", O_PATH | O_CLOEXEC);
    for (char **name = names; *name; name++) {
        if (!(reached && path_below(reached, folder->str)) && !allows(fd, reader, ACL_EXECUTE))
            return false;
        AUTO_FD int parent = fd;
        fd = openat(parent, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        g_string_append_printf(folder, "/%s", *name);
    }
    return allows(fd, reader, ACL_READ) && fstat(fd, status) == 0;
}

static bool user_can_read(uid_t user, const char *path, const char *reached, struct stat *status)
{
    struct passwd account, *found = NULL;
    char strings[16384];
    if (user != ANY_USER)
        getpwuid_r(user, &account, strings, sizeof strings, &found);
    int count = NGROUPS_MAX;
    g_autofree gid_t *groups = g_new(gid_t, count);
    bool is_known = found && getgrouplist(found->pw_name, found->pw_gid, groups, &count) >= 0;
    return can_read(&(Reader){user, groups, is_known ? count : 0, is_known}, path, reached, status);
}

bool permission_can_read(uid_t user, const char *path, const struct stat *opened)
{
    struct stat status;
    return user == 0 || user == geteuid() ||
           (user_can_read(user, path, NULL, &status) && status.st_dev == opened->st_dev &&
            status.st_ino == opened->st_ino);
}

/* Whether all whom the entry stands for can read the inputs, if they get as far as `output`. */
static bool reads_inputs(const Entry *entry, const char *const *inputs, const char *output)
{
    gid_t group = entry->e_id;
    Reader members = {ANY_USER, &group, is_group_entry(entry), false};
    struct stat status;
    for (const char *const *input = inputs; input && *input; input++)
        if (entry->e_tag == ACL_USER ? !user_can_read(entry->e_id, *input, output, &status)
                                     : !can_read(&members, *input, output, &status))
            return false;
    return inputs != NULL;
}

/* Returns whether the file can have group bits, for which it may change its ACL and its group. */
static bool admit_group(const char *path, const struct stat *status, const char *const *inputs,
                        const char *real)
{
    g_autoptr(GArray) entries =
        masked_entries(path, &(struct stat){.st_mode = S_IRWXG, .st_gid = status->st_gid});
    bool all_read = entries != NULL;
    for (guint i = 0; all_read && i < entries->len; i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        all_read = !(entry->e_perm & ACL_READ) || reads_inputs(entry, inputs, real);
    }
    if (all_read)
        return true;
    /* Without its ACL, a file's group would get all that the mask allows. */
    struct stat first;
    return entries && entries->len == 1 && inputs && *inputs && stat(*inputs, &first) == 0 &&
           reads_inputs(&(Entry){ACL_GROUP, 0, first.st_gid}, inputs, real) &&
           chown(path, -1, first.st_gid) == 0;
}

bool permission_derive(const char *path, mode_t most, const char *const *inputs, GError **error)
{
    /* Closing any other kind of descriptor would drop this process's locks on the file. */
    AUTO_FD int fd = open(path, O_PATH | O_CLOEXEC);
    const char *same_file = FD_PATH(fd);
    g_autofree char *real = realpath(same_file, NULL);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_errno(error, errno, "cannot open %s", path);
    mode_t mode = most;
    if (!reads_inputs(&(Entry){ACL_OTHER, 0, 0}, inputs, real))
        mode &= (most & S_IRWXG) && admit_group(same_file, &status, inputs, real)
                    ? S_IRWXU | S_IRWXG
                    : S_IRWXU;
    if (mode == (status.st_mode & ACCESSPERMS) || chmod(same_file, mode) == 0 ||
        !(status.st_mode & ~mode & (S_IRGRP | S_IROTH)))
        return true;
    return fail(error,
                "others can read %s but not what goes into it, and its mode cannot be changed: "
                "%s; write to a file of your own, on a file system that has modes",
                real ?: path, g_strerror(errno));
}

bool permission_narrow(const char *path, const char *const *inputs, GError **error)
{
    struct stat status;
    return stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
           permission_derive(path, status.st_mode & ACCESSPERMS, inputs, error);
}
