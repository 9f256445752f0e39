/* The input is what a hostile symbolizer sends: once as the stream, and once as a body. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/worker/channel.h"
#include "binary/symbols/debug_search.h"
#include "compiler/lines/line_counts.h"
#include "compiler/probes/probe_trees.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_locations(const Message *reply)
{
    const CodeAddress addresses[] = {1, 2};
    for (size_t count = 1; count <= G_N_ELEMENTS(addresses); count++) {
        g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)location_free);
        g_autofree char *problem = NULL;
        bool valid = locations_decode(reply, addresses, count, found, &problem, &(uint64_t){0});
        g_assert_true(found->len == (valid ? count : 0));
    }
}

static void read_as_want(const Message *reply)
{
    g_autoptr(GVariant) want = message_body(reply, WANT_TYPE);
    g_autofree char *name = reply_text(want, 1);
    g_autofree char *build_id = reply_text(want, 2);
    DebugSearch search = {"/debug", "/bin/program", 0};
    g_autoptr(GPtrArray) paths = debug_search_paths(&search, WANT_ALT_FILE, name, build_id);
    for (size_t i = 0; i < paths->len; i++) {
        g_autofree char *path = g_canonicalize_filename(paths->pdata[i], NULL);
        g_assert_true(g_str_has_prefix(path, "/debug/") || g_str_has_prefix(path, "/bin/"));
    }
}

static void read_as_functions(const Message *reply)
{
    g_autoptr(ModuleProfile) profile = module_profile_new();
    g_array_append_vals(profile->blocks, &(BlockCount){1, 200, 3}, 1);
    g_autoptr(SourceMap) map = source_map_new();
    g_autofree char *problem = NULL;
    if (source_map_decode(reply, map, &problem))
        line_counts_set(profile, map);
    g_auto(ProbeMap) probes = probe_map_new();
    g_autoptr(SourceMap) no_sources = source_map_new();
    g_autofree char *probe_problem = NULL;
    if (probe_map_decode(reply, &probes, &probe_problem))
        probe_counts_free(probe_trees_count(profile, &probes, no_sources, NULL));
}

static void read_as_stream(const uint8_t *data, size_t size)
{
    int ends[2];
    g_assert_true(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    send(ends[1], data, size, MSG_DONTWAIT);
    close(ends[1]);
    g_autoptr(Channel) channel = channel_new(ends[0], 0);
    for (Message message = MESSAGE_INIT; channel_receive(channel, &message, NULL);)
        message_clear(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_stream(data, size);
    g_auto(Message) reply = {0, g_bytes_new(data, size), -1};
    read_as_locations(&reply);
    read_as_want(&reply);
    read_as_functions(&reply);
    return 0;
}
