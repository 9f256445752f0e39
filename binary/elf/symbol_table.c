#include "binary/elf/symbol_table.h"

#include <string.h>

#include "binary/elf/range_map.h"

struct SymbolTable {
    Elf *elf;
    Elf_Data *symbols;
    size_t strings;     /* the index of their string section */
    RangeMap *ranges;   /* to symbol indices */
    GHashTable *chosen; /* from the index that `ranges` gives to the index to report */
};

static bool is_function(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol->st_size));
}

SymbolTable *symbol_table_new(Elf *elf, uint32_t type)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header = {0};
    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            break;
    Elf_Data *symbols = elf_getdata(section, NULL);
    if (!symbols)
        return NULL;

    SymbolTable *table = g_new(SymbolTable, 1);
    *table =
        (SymbolTable){elf, symbols, header.sh_link, range_map_new(), g_hash_table_new(NULL, NULL)};
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(symbols, i, &symbol); i++)
        if (is_function(&symbol))
            range_map_add(table->ranges, symbol.st_value, symbol.st_value + MAX(symbol.st_size, 1),
                          i);
    range_map_seal(table->ranges);
    return table;
}

void symbol_table_free(SymbolTable *table)
{
    if (!table)
        return;
    range_map_free(table->ranges);
    g_hash_table_unref(table->chosen);
    g_free(table);
}

size_t symbol_table_bytes(const SymbolTable *table)
{
    return table ? range_map_bytes(table->ranges) : 0;
}

static const char *read_symbol(const SymbolTable *table, uint32_t index, GElf_Sym *symbol)
{
    *symbol = (GElf_Sym){0};
    gelf_getsym(table->symbols, index, symbol);
    return elf_strptr(table->elf, table->strings, symbol->st_name) ?: "";
}

/* Less is better: the name that a programmer would write is exported, bare and short. */
static size_t obscurity(const SymbolTable *table, uint32_t index)
{
    GElf_Sym symbol;
    const char *name = read_symbol(table, index, &symbol);
    return (size_t)(GELF_ST_BIND(symbol.st_info) == STB_LOCAL) << 48 | strspn(name, "_") << 24 |
           strcspn(name, "@");
}

static uint32_t best_alias(const SymbolTable *table, const AddressRange *found)
{
    uint32_t best = found->value;
    for (const AddressRange *alias = found; (alias = range_map_duplicate(table->ranges, alias));)
        if (obscurity(table, alias->value) <= obscurity(table, best))
            best = alias->value;
    return best;
}

/* The index of the symbol of the file that a local symbol is from. */
static uint32_t file_before(const SymbolTable *table, uint32_t index)
{
    GElf_Sym symbol = {0};
    while (index > 1 && GELF_ST_TYPE(symbol.st_info) != STT_FILE)
        gelf_getsym(table->symbols, --index, &symbol);
    return index;
}

/* Static functions share names, so the owner is the one from the same source file, or a global. */
static uint32_t owner_of_part(const SymbolTable *table, uint32_t part)
{
    GElf_Sym symbol;
    const char *part_name = read_symbol(table, part, &symbol);
    const char *suffix = g_strrstr(part_name, ".cold");
    if (!suffix)
        return part;
    size_t length = suffix - part_name;

    uint32_t index = file_before(table, part);
    while (gelf_getsym(table->symbols, ++index, &symbol)) {
        const char *name = is_function(&symbol) ? read_symbol(table, index, &symbol) : "";
        if (strncmp(name, part_name, length) == 0 && name[length] == '\0')
            return index;
    }
    return part;
}

bool symbol_table_find(SymbolTable *table, uint64_t address, Symbol *symbol)
{
    const AddressRange *range = table ? range_map_find(table->ranges, address) : NULL;
    if (!range)
        return false;
    void *key = GUINT_TO_POINTER(range->value);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(table->chosen, key));
    if (!index) {
        index = owner_of_part(table, best_alias(table, range));
        g_hash_table_insert(table->chosen, key, GUINT_TO_POINTER(index));
    }
    GElf_Sym entry;
    const char *name = read_symbol(table, index, &entry);
    *symbol = (Symbol){name, entry.st_value, entry.st_size};
    return true;
}

/* Linkers also make hidden functions local, and so does link-time optimization. */
static const char *file_of_static(const SymbolTable *table, uint32_t index)
{
    GElf_Sym symbol;
    read_symbol(table, index, &symbol);
    if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL ||
        GELF_ST_VISIBILITY(symbol.st_other) != STV_DEFAULT)
        return "";
    const char *file = read_symbol(table, file_before(table, index), &symbol);
    return GELF_ST_TYPE(symbol.st_info) == STT_FILE && file[0] != '<' ? file : "";
}

GPtrArray *symbol_table_aliases(const SymbolTable *table, uint64_t address, GPtrArray *files)
{
    GPtrArray *names = g_ptr_array_new();
    const AddressRange *alias = table ? range_map_find(table->ranges, address) : NULL;
    for (; alias && alias->start == address; alias = range_map_duplicate(table->ranges, alias)) {
        g_ptr_array_add(names, (void *)read_symbol(table, alias->value, &(GElf_Sym){0}));
        if (files)
            g_ptr_array_add(files, (void *)file_of_static(table, alias->value));
    }
    return names;
}

bool symbol_table_next(const SymbolTable *table, uint32_t *at, Symbol *symbol)
{
    GElf_Sym entry;
    while (table && gelf_getsym(table->symbols, (int)++*at, &entry)) {
        if (is_function(&entry)) {
            const char *name = read_symbol(table, *at, &entry);
            *symbol = (Symbol){name, entry.st_value, entry.st_size};
            return true;
        }
    }
    return false;
}
