/*
 * A plan of slices is JSON around a binary part. The input is tried as the JSON, with a sound
 * binary part in place of its first @, and as what follows the magic number in the binary part.
 */
#include "depprof/slices.h"
#include "tests/fuzz/memory_file.h"

#define MAGIC                                                                                      \
    "\xb0pt\x89"                                                                                   \
    "eps2"
#define SLICE "{\"classes\": 1, \"accesses\": 2, \"checks\": 9, \"by_edges\": true}"

static const char sound_json[] =
    "{\"format\": \"pathprof-slices\", \"version\": 1, \"tracker\": \"tags\", \"loops\": [], "
    "\"id\": \"0b1f6c1e-5f0a-4c57-9d3e-2a7c8e41b9d6\", \"exhaustive\": false, \"wait_status\": 0, "
    "\"slices\": [" SLICE ", " SLICE "], \"plan\": \"@\"}";
/* The fingerprint, the number of assignments, those, and where the unused list ends. */
static const struct __attribute__((packed)) {
    uint64_t words[6];
    uint8_t list_end;
} sound_part = {{7, 2ULL << 32, 3, 3, 4, 1}, 24};

static bool load(const void *json, size_t json_size, const void *part, size_t part_size)
{
    g_autoptr(GString) binary = g_string_append_len(g_string_new(MAGIC), part, part_size);
    g_autofree char *encoded = g_base64_encode((const guchar *)binary->str, binary->len);
    g_autoptr(GString) text = g_string_new_len(json, json_size);
    g_string_replace(text, "@", encoded, 1);
    int fd = memory_file(text->str, text->len);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(SlicePlan) plan = slice_plan_load(path, NULL);
    close(fd);
    if (!plan)
        return false;
    g_assert_true(plan->slices->len >= 1 && plan->slices->len <= MAX_SLICES);
    for (guint i = 0; i < plan->options.assignments->len; i++) {
        uint64_t slices = g_array_index(plan->options.assignments, SliceAssignment, i).slices;
        g_assert_true(slices && (unsigned)__builtin_ctzll(slices) < plan->slices->len);
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        g_assert_true(load(sound_json, sizeof sound_json - 1, &sound_part, sizeof sound_part));
    load(data, size, &sound_part, sizeof sound_part);
    load(sound_json, sizeof sound_json - 1, data, size);
    return 0;
}
