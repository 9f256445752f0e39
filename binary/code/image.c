/*
 * Opening reads the code once, and keeps a checksum of each page and none of its bytes. Later
 * reads check their page against it, so a file that is rewritten never yields other code.
 */
#include "binary/code/image.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/fd.h"
#include "binary/elf/elf_file.h"
#include "binary/x86/processor.h"

#define MAX_CODE_BYTES (UINT64_C(4) << 30)

enum {
    MAX_SEGMENTS = 64,
    MAX_GAPS = 1024,
    CHECKED_PAGE_BYTES = 4096,
    CHUNK_BYTES = 32 * CHECKED_PAGE_BYTES,
    CACHED_PAGES = 8,
};

typedef struct {
    uint64_t start, end;
} FileRange;

typedef struct {
    size_t number; /* an index into checksums */
    uint8_t bytes[CHECKED_PAGE_BYTES];
} Page;

struct Image {
    int fd;
    Module *module;
    size_t segment_count;
    CodeSegment segments[MAX_SEGMENTS]; /* in the order of their addresses */
    size_t first_page[MAX_SEGMENTS];
    GArray *checksums; /* uint64_t */
    Page *cache[CACHED_PAGES];
};

static bool read_exactly(int fd, uint8_t *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, bytes + done, size - done, offset + done));
        if (got <= 0)
            return false;
        done += got;
    }
    return true;
}

static bool check_header(Elf *elf, GElf_Ehdr *header, GError **error)
{
    if (!elf)
        return fail(error, "is damaged: %s", elf_errmsg(-1));
    if (elf_kind(elf) != ELF_K_ELF)
        return fail(error, "is not an ELF file");
    if (!gelf_getehdr(elf, header))
        return fail(error, "is damaged: %s", elf_errmsg(-1));
    if (header->e_ident[EI_CLASS] != ELFCLASS64)
        return fail(error, "is a 32-bit file; only " PROCESSOR_NAME " code can be profiled");
    if (header->e_machine != PROCESSOR_ELF_MACHINE || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(error,
                    "is for another processor (ELF machine %u); only %s code can be profiled",
                    header->e_machine, PROCESSOR_NAME);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return fail(error, "is neither a program nor a shared library");
    return true;
}

static bool find_segments(Image *image, Elf *elf, const GElf_Ehdr *header, uint64_t file_size,
                          GError **error)
{
    const uint64_t address_limit = UINT64_C(1) << CODE_ADDRESS_BITS;
    uint64_t previous_end = 0, total = 0;
    for (int i = 0; i < header->e_phnum; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(elf, i, &segment))
            return fail(error, "is damaged: its program headers cannot be read");
        uint64_t size = segment.p_filesz;
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || size == 0)
            continue;
        if (size > file_size || segment.p_offset > file_size - size)
            return fail(error, "is damaged: it ends before its code does");
        total += size;
        if (total > MAX_CODE_BYTES || image->segment_count == MAX_SEGMENTS)
            return fail(error, "is over the limit of 4 GiB of code in %d segments", MAX_SEGMENTS);
        if (segment.p_vaddr < previous_end || segment.p_vaddr >= address_limit - size)
            return fail(error, "is damaged: its code is at impossible addresses");
        previous_end = segment.p_vaddr + size;
        image->segments[image->segment_count++] =
            (CodeSegment){segment.p_offset, segment.p_vaddr, size};
    }
    return image->segment_count > 0 ||
           fail(error, "holds no code; a separate debug file cannot stand for its program");
}

/*
 * The file offsets that strip may rewrite although they lie in an executable segment: the headers,
 * and the padding that aligns a section, which lld and mold fill with traps and strip with zeros.
 */
static GArray *find_gaps(Elf *elf, const GElf_Ehdr *header)
{
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(FileRange));
    FileRange headers[] = {
        {0, sizeof *header},
        {header->e_phoff, header->e_phoff + header->e_phnum * sizeof(GElf_Phdr)}};
    g_array_append_vals(gaps, headers, G_N_ELEMENTS(headers));

    uint64_t previous_end = 0;
    GElf_Shdr section;
    for (Elf_Scn *at = NULL; gaps->len < MAX_GAPS && (at = elf_nextscn(elf, at));) {
        if (!gelf_getshdr(at, &section) || !(section.sh_flags & SHF_ALLOC) ||
            section.sh_type == SHT_NOBITS)
            continue;
        FileRange gap = {previous_end, section.sh_offset};
        if (gap.start < gap.end && gap.end - gap.start < section.sh_addralign)
            g_array_append_val(gaps, gap);
        previous_end = section.sh_offset + section.sh_size;
    }
    return gaps;
}

static void blank_gaps(const GArray *gaps, uint8_t *bytes, size_t size, uint64_t offset)
{
    for (size_t i = 0; i < gaps->len; i++) {
        FileRange gap = g_array_index(gaps, FileRange, i);
        uint64_t start = MAX(gap.start, offset), end = MIN(gap.end, offset + size);
        if (start < end)
            memset(bytes + (start - offset), 0, end - start);
    }
}

static bool hash_segment(Image *image, const CodeSegment *segment, const GArray *gaps,
                         XXH3_state_t *state)
{
    g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
    XXH3_128bits_update(state, &segment->vaddr, sizeof segment->vaddr);
    for (uint64_t done = 0; done < segment->size; done += CHUNK_BYTES) {
        size_t size = MIN(CHUNK_BYTES, segment->size - done);
        if (!read_exactly(image->fd, chunk, size, segment->offset + done))
            return false;
        for (size_t at = 0; at < size; at += CHECKED_PAGE_BYTES) {
            uint64_t checksum = XXH3_64bits(chunk + at, MIN(CHECKED_PAGE_BYTES, size - at));
            g_array_append_val(image->checksums, checksum);
        }
        blank_gaps(gaps, chunk, size, segment->offset + done);
        XXH3_128bits_update(state, chunk, size);
    }
    return true;
}

/* Databases keep this hash, so its definition must not change. */
static char *hash_code(Image *image, const GArray *gaps)
{
    XXH3_state_t *state = XXH3_createState();
    bool complete = XXH3_128bits_reset(state) == XXH_OK;
    for (size_t i = 0; i < image->segment_count && complete; i++) {
        image->first_page[i] = image->checksums->len;
        complete = hash_segment(image, &image->segments[i], gaps, state);
    }
    char *text = NULL;
    if (complete) {
        XXH128_hash_t hash = XXH3_128bits_digest(state);
        text = g_strdup_printf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    }
    XXH3_freeState(state);
    return text;
}

static bool load(Image *image, const char *path, GError **error)
{
    struct stat status;
    if (fstat(image->fd, &status) != 0)
        return fail_errno(error, errno, "cannot be read");
    if (!S_ISREG(status.st_mode))
        return fail(error, "is not a regular file");

    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(image->fd, ELF_C_READ, NULL);
    GElf_Ehdr header = {0};
    if (!check_header(elf, &header, error) ||
        !find_segments(image, elf, &header, status.st_size, error))
        return false;

    g_autoptr(GArray) gaps = find_gaps(elf, &header);
    g_autofree char *code_hash = hash_code(image, gaps);
    if (!code_hash)
        return fail(error, "cannot be read to the end of its code");
    g_autofree char *build_id = elf_file_build_id(elf);
    image->module = module_new(path, build_id, code_hash);
    return true;
}

Image *image_open(int fd, const char *path, GError **error)
{
    g_autoptr(Image) image = g_new0(Image, 1);
    image->fd = fd;
    image->checksums = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (!load(image, path, error)) {
        g_prefix_error(error, "%s ", path);
        return NULL;
    }
    return g_steal_pointer(&image);
}

void image_free(Image *image)
{
    if (!image)
        return;
    fd_clear(&image->fd);
    module_free(image->module);
    g_array_unref(image->checksums);
    for (size_t i = 0; i < CACHED_PAGES; i++)
        g_free(image->cache[i]);
    g_free(image);
}

const Module *image_module(const Image *image)
{
    return image->module;
}

const CodeSegment *image_segments(const Image *image, size_t *count)
{
    *count = image->segment_count;
    return image->segments;
}

const CodeSegment *image_segment_at_offset(const Image *image, uint64_t offset)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (offset - image->segments[i].offset < image->segments[i].size)
            return &image->segments[i];
    return NULL;
}

const CodeSegment *image_segment_at(const Image *image, uint64_t vaddr)
{
    for (size_t i = 0; i < image->segment_count; i++)
        if (vaddr - image->segments[i].vaddr < image->segments[i].size)
            return &image->segments[i];
    return NULL;
}

static const Page *load_page(Image *image, const CodeSegment *segment, size_t index)
{
    size_t number = image->first_page[segment - image->segments] + index;
    Page **slot = &image->cache[number % CACHED_PAGES];
    if (*slot && (*slot)->number == number)
        return *slot;
    if (!*slot)
        *slot = g_new(Page, 1);

    Page *page = *slot;
    size_t start = index * CHECKED_PAGE_BYTES,
           size = MIN(CHECKED_PAGE_BYTES, segment->size - start);
    bool intact =
        read_exactly(image->fd, page->bytes, size, segment->offset + start) &&
        XXH3_64bits(page->bytes, size) == g_array_index(image->checksums, uint64_t, number);
    page->number = intact ? number : SIZE_MAX;
    return intact ? page : NULL;
}

size_t image_read(Image *image, uint64_t vaddr, uint8_t *bytes, size_t size)
{
    const CodeSegment *segment = image_segment_at(image, vaddr);
    if (!segment)
        return 0;
    uint64_t start = vaddr - segment->vaddr;
    size = MIN(size, segment->size - start);
    for (size_t done = 0; done < size;) {
        const Page *page = load_page(image, segment, (start + done) / CHECKED_PAGE_BYTES);
        if (!page)
            return 0;
        size_t within = (start + done) % CHECKED_PAGE_BYTES;
        size_t part = MIN(size - done, CHECKED_PAGE_BYTES - within);
        memcpy(bytes + done, page->bytes + within, part);
        done += part;
    }
    return size;
}
