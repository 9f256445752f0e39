/* The worker's side of the symbolizer. */
#include "binary/symbols/symbolizer.h"

#include "base/error.h"
#include "binary/code/image.h"
#include "binary/marks/block_mark.h"
#include "binary/symbols/module_reader.h"

static GVariant *identify(Message *request)
{
    g_autofree char *debug_id = debug_file_build_id(request->fd);
    if (debug_id && debug_id[0])
        return g_variant_new(IDENTITY_TYPE, "", debug_id, "");
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) path = message_body(request, "s");
    g_autoptr(Image) image =
        image_open(g_steal_fd(&request->fd), g_variant_get_string(path, NULL), &error);
    if (!image && debug_id) {
        g_clear_error(&error);
        fail(&error,
             "%s is a separate debug file without a build id, so nothing ties it to its program; "
             "link with -Wl,--build-id, or put it beside the program, run `objcopy "
             "--add-gnu-debuglink` on that, and name the program",
             g_variant_get_string(path, NULL));
    }
    if (!image)
        return g_variant_new(IDENTITY_TYPE, error->message, "", "");
    const Module *module = image_module(image);
    return g_variant_new(IDENTITY_TYPE, "", module->build_id, module->code_hash);
}

static GVariant *describe_want(const ModuleReader *reader)
{
    const WantedFile *want = module_reader_want(reader);
    return g_variant_new(WANT_TYPE, want->kind, want->name, want->build_id);
}

static int ask_for_split_file(void *channel, const char *path)
{
    g_auto(Message) reply = MESSAGE_INIT;
    GVariant *request = g_variant_new_bytestring(path ?: "");
    if (!channel_send(channel, REQUEST_SPLIT_FILE, request, -1, NULL) ||
        !channel_receive(channel, &reply, NULL))
        return -1;
    return g_steal_fd(&reply.fd);
}

static GVariant *open_module(Channel *channel, ModuleReader **readers, const Message *request)
{
    g_autoptr(GVariant) body = message_body(request, OPEN_TYPE);
    uint32_t slot = 0;
    Module module = {0};
    gboolean with_dwarf = FALSE;
    g_variant_get(body, "(u&s&sb)", &slot, &module.build_id, &module.code_hash, &with_dwarf);
    readers[slot] = module_reader_new(request->fd, &module, with_dwarf,
                                      (SplitOpener){ask_for_split_file, channel});
    return describe_want(readers[slot]);
}

static uint32_t slot_of(const Message *request)
{
    g_autoptr(GVariant) slot = message_body(request, "u");
    return g_variant_get_uint32(slot);
}

static GVariant *look_up(ModuleReader **readers, const Message *request)
{
    g_autoptr(GVariant) body = message_body(request, LOOKUP_TYPE);
    uint32_t slot = 0;
    g_autoptr(GVariant) list = NULL;
    g_variant_get(body, "(u@at)", &slot, &list);
    size_t count = 0;
    const uint64_t *addresses = g_variant_get_fixed_array(list, &count, sizeof *addresses);

    if (request->kind == REQUEST_MAP) {
        g_autoptr(SourceMap) map = source_map_new();
        module_reader_map(readers[slot], addresses, count, map);
        return source_map_encode(map, module_reader_problem(readers[slot]));
    }
    if (request->kind == REQUEST_BLOCK_MARKS) {
        g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(BlockMark));
        module_reader_block_marks(readers[slot], addresses, count, marks);
        return block_marks_encode(marks);
    }
    if (request->kind == REQUEST_LLVM_BLOCKS) {
        g_auto(LlvmBlocks) map = llvm_blocks_new();
        module_reader_llvm_blocks(readers[slot], addresses, count, &map);
        return llvm_blocks_encode(&map, module_reader_problem(readers[slot]));
    }
    if (request->kind == REQUEST_PROBES) {
        g_auto(ProbeMap) map = probe_map_new();
        module_reader_probes(readers[slot], addresses, count, &map);
        return probe_map_encode(&map, module_reader_problem(readers[slot]));
    }
    g_autoptr(GPtrArray) locations = g_ptr_array_new_with_free_func((GDestroyNotify)location_free);
    module_reader_locate(readers[slot], addresses, count, locations);
    return locations_encode(locations, module_reader_problem(readers[slot]),
                            module_reader_bytes(readers[slot]));
}

static GVariant *answer(Channel *channel, ModuleReader **readers, Message *request)
{
    switch ((Request)request->kind) {
    case REQUEST_IDENTIFY:
        return identify(request);
    case REQUEST_OPEN:
        return open_module(channel, readers, request);
    case REQUEST_OFFER:
        module_reader_offer(readers[slot_of(request)], request->fd);
        return describe_want(readers[slot_of(request)]);
    case REQUEST_LOCATE:
    case REQUEST_MAP:
    case REQUEST_BLOCK_MARKS:
    case REQUEST_LLVM_BLOCKS:
    case REQUEST_PROBES:
        return look_up(readers, request);
    case REQUEST_CLOSE:
        module_reader_free(g_steal_pointer(&readers[slot_of(request)]));
        break;
    case REQUEST_SPLIT_FILE:
        break;
    }
    return NULL;
}

void symbolizer_serve(Channel *channel)
{
    static ModuleReader *readers[MAX_OPEN_MODULES];
    for (;;) {
        g_auto(Message) request = MESSAGE_INIT;
        if (!channel_receive(channel, &request, NULL))
            return;
        GVariant *reply = answer(channel, readers, &request);
        if (reply && !channel_send(channel, request.kind, reply, -1, NULL))
            return;
    }
}
