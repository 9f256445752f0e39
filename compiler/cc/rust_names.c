#include "compiler/cc/rust_names.h"

#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "binary/elf/mapped_elf.h"
#include "compiler/cc/notice.h"
#include "compiler/profile/rust_crates.h"

/* NULL if it has no symbols. */
static RustCrates *read_crates(const char *program)
{
    AUTO_FD int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    g_autoptr(Elf) elf = mapped_elf_open(fd);
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section_named(elf, ".symtab", &header), NULL);
    RustCrates *crates = data ? rust_crates_new() : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        rust_crates_add(crates, elf_strptr(elf, header.sh_link, symbol.st_name) ?: "");
    return crates;
}

void rust_names_diagnose(const RustcCall *call, CachedProfile *profile)
{
    g_autofree char *program = rustc_call_result(call);
    g_autoptr(RustCrates) crates = read_crates(program);
    const ProfileIndex *index = crates ? cached_profile_index(profile, NULL) : NULL;
    if (!index)
        return;
    const GPtrArray *entries = profile_index_all(index);
    for (guint i = 0; i < entries->len; i++)
        if (rust_crates_match(crates, ((const IndexEntry *)entries->pdata[i])->name) == CRATES_SAME)
            return;
    notice_once(NULL,
                "%s was not optimized by the profile: %s is of another program, of another "
                "version of rustc, or of a build without --mark; mark and record this one, if "
                "its speed matters",
                call->crate ?: program, cached_profile_path(profile));
}
