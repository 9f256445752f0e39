#include "base/module.h"

#include "base/permission.h"

#define MISSING_MARK "0000000000000000"

Module *module_new(const char *path, const char *build_id, const char *code_hash)
{
    Module *module = g_new(Module, 1);
    *module = (Module){g_strdup(path), g_strdup(build_id), g_strdup(code_hash)};
    return module;
}

Module *module_copy(const Module *module)
{
    return module_new(module->path, module->build_id, module->code_hash);
}

Module *module_new_missing(const char *path, const char *build_id)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    g_autofree char *mark =
        g_strdup_printf(MISSING_MARK "%.16s", *build_id ? MISSING_MARK : digest);
    return module_new(path, build_id, mark);
}

bool module_is_missing(const Module *module)
{
    return g_str_has_prefix(module->code_hash, MISSING_MARK);
}

const char *module_id(const Module *module)
{
    return *module->build_id ? module->build_id : module->code_hash;
}

gboolean module_equal(gconstpointer left, gconstpointer right)
{
    const Module *a = left, *b = right;
    return g_str_equal(a->build_id, b->build_id) && g_str_equal(a->code_hash, b->code_hash);
}

bool module_matches_file(const Module *module, const Module *file)
{
    return *file->code_hash ? module_equal(module, file)
                            : g_str_equal(module->build_id, file->build_id);
}

void module_free(Module *module)
{
    if (!module)
        return;
    g_free(module->path);
    g_free(module->build_id);
    g_free(module->code_hash);
    g_free(module);
}

static void frame_clear(void *data)
{
    Frame *frame = data;
    g_ref_string_release(frame->function);
    g_ref_string_release(frame->file);
}

Location *location_new(CodeAddress address)
{
    Location *location = g_new0(Location, 1);
    location->address = address;
    location->owner = ANY_USER;
    location->frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    g_array_set_clear_func(location->frames, frame_clear);
    return location;
}

void location_add_frame(Location *location, const char *function, const char *file, uint32_t line,
                        uint32_t column)
{
    Frame frame = {g_ref_string_new(function ?: ""), g_ref_string_new(file ?: ""), line, column};
    g_array_append_val(location->frames, frame);
}

void location_share_frame(Location *location, Frame frame)
{
    g_ref_string_acquire(frame.function);
    g_ref_string_acquire(frame.file);
    g_array_append_val(location->frames, frame);
}

void location_free(Location *location)
{
    if (!location)
        return;
    g_array_unref(location->frames);
    g_free(location);
}
