#include "compiler/check/build_file.h"

#include <string.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/regular_file.h"
#include "binary/elf/mapped_elf.h"
#include "binary/elf/names.h"
#include "binary/probes/probe_records.h"
#include "compiler/profile/receipt_format.h"

/* Whether it is a sound ELF file, whether it is stripped, the texts, functions and checksums. */
#define CHECKSUMS_TYPE "a(ayt)"
#define REPLY_TYPE "(bbaayaay" CHECKSUMS_TYPE ")"
/* Clang's -record-command-line writes here. */
#define COMMAND_LINE_SECTION ".GCC.command.line"

enum {
    READER_TIMEOUT_MS = 60000,
};

typedef struct {
    GHashTable *texts, *functions; /* sets */
    bool is_stripped;
    GVariantBuilder *checksums;
} Contents;

static void read_strings(const Elf_Data *data, Contents *contents)
{
    for (size_t at = 0, length = 0; data && data->d_buf && at < data->d_size; at += length + 1) {
        const char *text = (const char *)data->d_buf + at;
        length = strnlen(text, data->d_size - at);
        if (memmem(text, length, RECEIPT_PREFIX, strlen(RECEIPT_PREFIX)))
            g_hash_table_add(contents->texts, g_strndup(text, length));
    }
}

static void read_symbols(Elf *elf, Elf_Data *data, size_t names, Contents *contents)
{
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, names, symbol.st_name) ?: "";
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            g_hash_table_add(contents->functions, name_of_original(name));
        else if (strncmp(name, RECEIPT_PREFIX, strlen(RECEIPT_PREFIX)) == 0)
            g_hash_table_add(contents->texts, g_strdup(name));
    }
}

/* Any that are damaged leave their functions to be judged as counts by line are. */
static void read_checksums(const Elf_Data *data, Contents *contents)
{
    g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(ProbeDescriptor));
    if (data && data->d_buf)
        probe_descriptors_parse(bytes_reader(data->d_buf, data->d_size), descriptors);
    for (guint i = 0; i < descriptors->len; i++) {
        const ProbeDescriptor *each = &g_array_index(descriptors, ProbeDescriptor, i);
        g_autofree char *name = g_strndup((const char *)each->name.at, bytes_left(&each->name));
        g_variant_builder_add(contents->checksums, "(^ayt)", name, each->checksum);
    }
}

/* Fails if the table of sections is cut off, which libelf takes for an empty one. */
static bool read_sections(Elf *elf, Contents *contents)
{
    GElf_Ehdr file;
    size_t count = 0;
    if (!gelf_getehdr(elf, &file) || elf_getshdrnum(elf, &count) != 0 ||
        (file.e_shoff != 0 && count == 0))
        return false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            return false;
        const char *name = section_name(elf, &header);
        contents->is_stripped &= header.sh_type != SHT_SYMTAB;
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
            read_symbols(elf, elf_getdata(section, NULL), header.sh_link, contents);
        else if (strcmp(name, RECEIPT_SECTION) == 0 || strcmp(name, COMMAND_LINE_SECTION) == 0)
            read_strings(elf_getdata(section, NULL), contents);
        else if (strcmp(name, ".pseudo_probe_desc") == 0)
            read_checksums(elf_getdata(section, NULL), contents);
    }
    return true;
}

static GVariant *list_of(GHashTable *set)
{
    guint count = 0;
    g_autofree void **texts = g_hash_table_get_keys_as_array(set, &count);
    return g_variant_new_bytestring_array((const char *const *)texts, count);
}

static GHashTable *text_set_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

GVariant *build_file_describe(int fd)
{
    g_autoptr(GHashTable) texts = text_set_new();
    g_autoptr(GHashTable) functions = text_set_new();
    g_autoptr(GVariantBuilder) checksums = g_variant_builder_new(G_VARIANT_TYPE(CHECKSUMS_TYPE));
    Contents contents = {texts, functions, true, checksums};
    g_autoptr(Elf) elf = mapped_elf_open(fd);
    bool is_sound = elf && read_sections(elf, &contents);
    return g_variant_new("(bb@aay@aay" CHECKSUMS_TYPE ")", is_sound, contents.is_stripped,
                         list_of(texts), list_of(functions), checksums);
}

void build_file_serve(Channel *channel)
{
    g_auto(Message) request = MESSAGE_INIT;
    if (channel_receive(channel, &request, NULL))
        channel_send(channel, 0, build_file_describe(request.fd), -1, NULL);
}

static GHashTable *index_checksums(GVariantIter *list)
{
    GHashTable *table =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    const char *name = NULL;
    for (uint64_t checksum; g_variant_iter_next(list, "(^&ayt)", &name, &checksum);) {
        GArray *checksums = g_hash_table_lookup(table, name);
        if (!checksums) {
            checksums = g_array_new(FALSE, FALSE, sizeof checksum);
            g_hash_table_insert(table, g_strdup(name), checksums);
        }
        g_array_append_val(checksums, checksum);
    }
    return table;
}

BuildFile *build_file_read(const char *path, GError **error)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, error);
    g_autoptr(Worker) worker =
        fd < 0 ? NULL : worker_start(BUILD_READER_ROLE, READER_TIMEOUT_MS, error);
    if (!worker)
        return NULL;
    g_auto(Message) reply = MESSAGE_INIT;
    if (!channel_send(worker_channel(worker), 0, NULL, fd, error) ||
        !channel_receive(worker_channel(worker), &reply, error)) {
        g_prefix_error(error, "cannot read %s: ", path);
        return NULL;
    }

    g_autoptr(GVariant) body = message_body(&reply, REPLY_TYPE);
    g_autoptr(BuildFile) build = g_new0(BuildFile, 1);
    gboolean is_sound = FALSE, is_stripped = FALSE;
    g_autofree char **functions = NULL;
    g_autoptr(GVariantIter) checksums = NULL;
    g_variant_get(body, "(bb^aay^aay" CHECKSUMS_TYPE ")", &is_sound, &is_stripped, &build->texts,
                  &functions, &checksums);
    *build = (BuildFile){path,
                         build->texts,
                         text_set_new(),
                         is_stripped,
                         index_checksums(checksums),
                         rust_crates_new()};
    for (char **name = functions; *name; name++) {
        rust_crates_add(build->crates, *name);
        g_hash_table_add(build->functions, *name);
    }
    if (is_sound)
        return g_steal_pointer(&build);
    fail(error,
         "%s is not a whole 64-bit ELF file; name the program or shared library that was linked, "
         "not an archive or a script",
         path);
    return NULL;
}

void build_file_free(BuildFile *build)
{
    if (!build)
        return;
    g_strfreev(build->texts);
    g_clear_pointer(&build->functions, g_hash_table_unref);
    g_clear_pointer(&build->checksums, g_hash_table_unref);
    rust_crates_free(build->crates);
    g_free(build);
}
