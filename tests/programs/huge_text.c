/*
 * huge_text ROUNDS WORD...: moves the text that holds the work, as the libraries for huge pages do,
 * and then runs it. With -DLIBRARY it is only the work, and with -DHOST only the rest.
 *
 *   what     whole, middle, aligned (to huge pages), segment (its bytes alone), rodata (with the
 *            text), all (every segment), unmoved
 *   where    anonymous, hugetlb, memfd, unlinked, inplace (RWX, as Node does), advise (no move)
 *   then     fork, patch, patch-later, late (work
 *            before the move too), wait (work until the input ends)
 */
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "enough.h"

#ifndef PADDING
#define PADDING "8192" /* on each side of the work */
#endif
#define PAGE 4096UL
#define HUGE_PAGE (2UL << 20)

uint32_t work(long rounds);

#ifndef HOST
#include "truth_work.h"

/* It never reaches its second loop, unless it is patched. */
__asm__(".text\n"
        ".balign 4096\n"
        ".globl work_patchable\n"
        ".type work_patchable, @function\n"
        "work_patchable: mov $1, %eax\n"
        "  test %eax, %eax\n"
        "  jz 2f\n"
        "  mov $30000, %ecx\n"
        "1: dec %ecx\n"
        "  jnz 1b\n"
        "  ret\n"
        "2: mov $30000, %ecx\n"
        "3: dec %ecx\n"
        "  jnz 3b\n"
        "  ret\n"
        ".size work_patchable, . - work_patchable\n"
        ".balign 4096\n"
        ".fill " PADDING ", 1, 0xcc\n"
        ".subsection 1\n"
        ".fill " PADDING ", 1, 0xcc\n"
        ".subsection 0\n");

uint32_t work(long rounds)
{
    return work_rounds(rounds, 1);
}
#endif

#ifndef LIBRARY
int work_patchable(void);

typedef struct {
    uintptr_t start, end;
} Span;

static char **words;
static Span text, segments[16];
static int segment_count;

static bool has(const char *word)
{
    for (char **each = words; *each; each++)
        if (strcmp(*each, word) == 0)
            return true;
    return false;
}

static void need(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static int find_text(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    segment_count = 0;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W && !has("all")))
            continue;
        segments[segment_count++] = (Span){start, end};
        if (start <= (uintptr_t)work && (uintptr_t)work < end)
            text = (Span){start, end};
    }
    return text.start != 0;
}

/* It runs from a copy of its own, since it may itself lie in what it replaces. */
void replace_in_place(void *start, size_t size, const void *bytes);
extern const char replace_in_place_end[];
__asm__(".text\n"
        "replace_in_place: push %rdx; push %rsi; push %rdi\n"
        "  mov $7, %edx; mov $0x32, %r10d; mov $-1, %r8; xor %r9d, %r9d; mov $9, %eax; syscall\n"
        "  pop %rdi; pop %rcx; pop %rsi; rep movsb; ret\n"
        "replace_in_place_end:\n");

static Span whole_pages(Span span)
{
    return (Span){span.start & -PAGE, (span.end + PAGE - 1) & -PAGE};
}

static void move(Span span, int protection)
{
    size_t size = span.end - span.start;
    int fd = has("memfd")      ? memfd_create("text", 0)
             : has("unlinked") ? open(getenv("HUGE_FOLDER") ?: ".", O_TMPFILE | O_RDWR, 0700)
                               : -1;
    need(fd < 0 ? !has("memfd") && !has("unlinked") : ftruncate(fd, size) == 0, "file");
    int flags =
        fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | (has("hugetlb") ? MAP_HUGETLB : 0);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0),
         *start = (char *)span.start;
    need(copy != MAP_FAILED, "mmap");
    for (int i = 0; i < segment_count; i++) {
        Span bytes = has("segment") ? segments[i] : whole_pages(segments[i]);
        bytes = (Span){MAX(bytes.start, span.start), MIN(bytes.end, span.end)};
        if (bytes.start < bytes.end)
            memcpy(copy + (bytes.start - span.start), (char *)bytes.start, bytes.end - bytes.start);
    }
    if (has("inplace")) {
        void *stub = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
        memcpy(stub, replace_in_place, replace_in_place_end - (const char *)replace_in_place);
        ((__typeof__(replace_in_place) *)stub)(start, size, copy);
    } else if (fd >= 0) {
        need(mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED, fd, 0) == start, "mmap");
        munmap(copy, size);
    } else {
        madvise(copy, size, MADV_HUGEPAGE);
        need(mprotect(copy, size, protection) == 0, "mprotect");
        need(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start, "mremap");
    }
}

static void move_text(void)
{
    Span loaded = {segments[0].start, segments[segment_count - 1].end};
    Span span = whole_pages(has("rodata") || has("all") ? loaded : text);
    if (has("middle"))
        span = (Span){span.start + PAGE, span.end - PAGE};
    if (has("aligned"))
        span = (Span){(span.start + HUGE_PAGE - 1) & -HUGE_PAGE, span.end & -HUGE_PAGE};
    if (has("advise"))
        madvise((void *)span.start, span.end - span.start, MADV_HUGEPAGE);
    else if (!has("unmoved"))
        move(span, PROT_READ | PROT_EXEC | (has("all") ? PROT_WRITE : 0));
}

/* The code then takes a way that the file's never does. */
static void patch(void)
{
    char *code = (char *)work_patchable;
    need(mprotect(code, PAGE, PROT_READ | PROT_WRITE) == 0, "mprotect");
    code[1] = 0;
    need(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0, "mprotect");
}

static uint32_t run(long rounds, bool is_patched)
{
    uint32_t result = 0;
    for (long i = 0; i < rounds; i++) {
        result += work(3);
        if (is_patched)
            work_patchable();
    }
    return result;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_FAILURE;
    long rounds = strtol(argv[1], NULL, 10);
    words = argv + 2;
    dl_iterate_phdr(find_text, NULL);
    if (has("late"))
        run(rounds, false);
    move_text();
    if (has("patch"))
        patch();
    puts("ready");
    fflush(stdout);
    while (has("wait") && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0)
        run(1, false);
    if (has("patch-later")) {
        while (access("patch", F_OK) != 0)
            run(rounds, false);
        patch();
    }
    do {
        if (!has("fork")) {
            run(rounds, has("patch") || has("patch-later"));
        } else if (fork() == 0) {
            run(rounds, false);
            _exit(0);
        }
        wait(NULL);
    } while (wants_more_samples());
    return 0;
}
#endif
