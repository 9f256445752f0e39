/* Both readers, and the mappings that their events build. */
#include "base/fd.h"
#include "collector/import/reader.h"
#include "collector/perf/address_spaces.h"
#include "tests/fuzz/memory_file.h"

enum {
    MAX_EVENTS = 100000, /* a few compressed bytes can hold very many */
};

typedef struct {
    AddressSpaces *spaces;
    size_t events;
} Follower;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool follow(const PerfEvent *event, void *context, GError **error)
{
    Follower *follower = context;
    for (size_t i = 0; event->kind == EVENT_STACK && i < event->stack.count; i++) {
        uint64_t address = event->stack.entries[i].from;
        const FileMapping *mapping = address_spaces_find(follower->spaces, event->pid, address);
        g_assert(!mapping || (mapping->start <= address && address < mapping->end));
    }
    return ++follower->events < MAX_EVENTS && address_spaces_apply(follower->spaces, event, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FD int fd = memory_file(data, size);
    lseek(fd, 0, SEEK_SET);
    g_autoptr(Input) input = input_new(fd, "input");
    g_autoptr(AddressSpaces) spaces = address_spaces_new(true);
    Reading reading = {.visit = follow, .context = &(Follower){spaces, 0}};
    g_autoptr(GError) error = NULL;
    (is_perf_data(input) ? read_perf_data : read_script_text)(input, &reading, &error);
    g_free(reading.host);
    return 0;
}
