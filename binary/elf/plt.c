#include "binary/elf/plt.h"

#include "binary/elf/mapped_elf.h"
#include "binary/elf/plt_scan.h"
#include "binary/elf/range_map.h"
#include "binary/x86/processor.h"

typedef struct {
    const char *name;
    uint64_t resolver;
} Callee;

struct Plt {
    Elf *elf;
    GArray *stubs;    /* PltStub */
    RangeMap *ranges; /* to indices into stubs */
    Callee *callees;  /* one for each stub; NULL until one is sampled */
};

Plt *plt_new(Elf *elf)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    Plt *plt = g_new(Plt, 1);
    *plt = (Plt){elf, g_array_new(FALSE, FALSE, sizeof(PltStub)), range_map_new(), NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        GElf_Shdr header;
        Elf_Data *code = elf_rawdata(section_named(elf, sections[i], &header), NULL);
        if (code && code->d_buf)
            plt_scan(code->d_buf, code->d_size, header.sh_addr, plt->stubs);
    }
    for (uint32_t i = 0; i < plt->stubs->len; i++) {
        const PltStub *stub = &g_array_index(plt->stubs, PltStub, i);
        range_map_add(plt->ranges, stub->start, stub->end, i);
    }
    range_map_seal(plt->ranges);
    return plt;
}

void plt_free(Plt *plt)
{
    if (!plt)
        return;
    g_array_unref(plt->stubs);
    range_map_free(plt->ranges);
    g_free(plt->callees);
    g_free(plt);
}

static Callee callee_of(Elf *elf, const GElf_Rela *relocation, Elf_Scn *symbols)
{
    if (GELF_R_TYPE(relocation->r_info) == PROCESSOR_IRELATIVE)
        return (Callee){.resolver = relocation->r_addend};
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_getdata(symbols, NULL), GELF_R_SYM(relocation->r_info), &symbol))
        return (Callee){0};
    return (Callee){.name = elf_strptr(elf, header.sh_link, symbol.st_name)};
}

static void read_relocations(Plt *plt)
{
    plt->callees = g_new0(Callee, plt->stubs->len);
    g_autoptr(GHashTable) by_slot = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = 0; i < plt->stubs->len; i++)
        g_hash_table_insert(by_slot, &g_array_index(plt->stubs, PltStub, i).slot, &plt->callees[i]);

    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(plt->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *relocations = elf_getdata(section, NULL);
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
            Callee *callee = g_hash_table_lookup(by_slot, &relocation.r_offset);
            if (callee)
                *callee = callee_of(plt->elf, &relocation, elf_getscn(plt->elf, header.sh_link));
        }
    }
}

bool plt_find(Plt *plt, uint64_t address, SymbolTable *symbols, Symbol *stub)
{
    const AddressRange *range = range_map_find(plt->ranges, address);
    if (!range)
        return false;
    if (!plt->callees)
        read_relocations(plt);
    Callee callee = plt->callees[range->value];
    /* mold moves an indirect function's symbol from its resolver to its stub. */
    Symbol found;
    if (callee.resolver &&
        ((symbol_table_find(symbols, range->end - 1, &found) && found.start == range->start) ||
         symbol_table_find(symbols, callee.resolver, &found)))
        callee.name = found.name;
    *stub = (Symbol){callee.name ?: "", range->start, range->end - range->start};
    return true;
}
