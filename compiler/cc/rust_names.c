/*
 * A mangled name spells each crate that it mentions as "Cs", a hash, "_", and the crate's name
 * after its length. The hash covers the version of rustc and the crate's metadata.
 */
#include "compiler/cc/rust_names.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "binary/elf/mapped_elf.h"
#include "compiler/cc/notice.h"

/* All programs have the standard crates, so those tell nothing. */
#define OWN_CRATE "Cs[0-9A-Za-z]+_(?!4core|5alloc|3std|9hashbrown|7___rustc)[0-9]"

static bool has_profiled_crate(const Elf_Data *names, const ProfileIndex *index)
{
    g_autoptr(GRegex) regex = g_regex_new(OWN_CRATE, G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) sought = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < index->entries->len; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        g_regex_match(regex, g_array_index(index->entries, IndexEntry, i).name, 0, &match);
        for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
            char *crate = g_match_info_fetch(match, 0);
            if (g_hash_table_add(sought, crate) &&
                memmem(names->d_buf, names->d_size, crate, strlen(crate)))
                return true;
        }
    }
    return false;
}

void rust_names_diagnose(const RustcCall *call, CachedProfile *profile)
{
    g_autofree char *program = rustc_call_result(call);
    AUTO_FD int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_autoptr(Elf) elf = mapped_elf_open(fd);
    GElf_Shdr header;
    const Elf_Data *names = elf_getdata(section_named(elf, ".strtab", &header), NULL);
    const ProfileIndex *index = names ? cached_profile_index(profile, NULL) : NULL;
    if (index && !has_profiled_crate(names, index))
        notice_once(NULL,
                    "%s was not optimized by the profile: %s is of another program, of another "
                    "version of rustc, or of a build without --mark; mark and record this one, if "
                    "its speed matters",
                    call->crate ?: program, cached_profile_path(profile));
}
