#include "collector/import/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"

enum {
    PIECE_BYTES = 256 << 10,
};

Input *input_new(int fd, const char *name)
{
    Input *input = g_new(Input, 1);
    *input = (Input){.name = name, .fd = fd, .copy_fd = -1, .capacity = PIECE_BYTES};
    input->bytes = g_malloc(input->capacity + 1);
    return input;
}

void input_free(Input *input)
{
    if (!input)
        return;
    fd_clear(&input->copy_fd);
    g_free(input->bytes);
    g_free(input);
}

static void refill(Input *input, size_t wanted)
{
    memmove(input->bytes, input->bytes + input->start, input->end - input->start);
    input->end -= input->start;
    input->start = 0;
    if (wanted > input->capacity) {
        input->capacity = MAX(wanted, 2 * input->capacity);
        input->bytes = g_realloc(input->bytes, input->capacity + 1);
    }
    while (input->end < wanted && !input->read_errno) {
        ssize_t got = TEMP_FAILURE_RETRY(
            read(input->fd, input->bytes + input->end, input->capacity - input->end));
        if (got < 0)
            input->read_errno = errno;
        if (got <= 0)
            break;
        input->end += got;
    }
}

uint8_t *input_peek(Input *input, size_t wanted, size_t *size)
{
    if (input->end - input->start < wanted)
        refill(input, wanted);
    *size = input->end - input->start;
    return input->bytes + input->start;
}

bool input_skip(Input *input, uint64_t size)
{
    for (size_t held = 0; size > 0; size -= held) {
        input_peek(input, 1, &held);
        if (held == 0)
            return false;
        held = MIN(held, size);
        input->start += held;
        input->position += held;
    }
    return true;
}

bool input_check(const Input *input, GError **error)
{
    return !input->read_errno ||
           fail_errno(error, input->read_errno, "cannot read %s", input->name);
}

static bool copy_to_file(Input *input, GError **error)
{
    input->copy_fd = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    for (size_t size = 1; size > 0;) {
        const uint8_t *bytes = input_peek(input, 1, &size);
        ssize_t written = input->copy_fd < 0 ? -1 : write(input->copy_fd, bytes, size);
        if (written < 0)
            return fail_errno(error, errno, "cannot copy %s to %s (set TMPDIR, or name the file)",
                              input->name, g_get_tmp_dir());
        input_skip(input, written);
    }
    input->size = input->position;
    input->fd = input->copy_fd;
    return input_check(input, error);
}

bool input_allow_seeking(Input *input, GError **error)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0 || !S_ISREG(status.st_mode))
        return copy_to_file(input, error);
    input->size = status.st_size;
    return true;
}

void input_seek(Input *input, uint64_t position)
{
    input->position = MIN(position, input->size);
    input->start = input->end = 0;
    lseek(input->fd, (off_t)input->position, SEEK_SET);
}
