#include "binary/symbols/identify.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/regular_file.h"
#include "binary/symbols/protocol.h"
#include "binary/symbols/symbolizer.h"

Module *identify_file(const char *path, GError **error)
{
    struct stat status;
    AUTO_FD int fd = regular_file_open(path, &status, error);
    g_autoptr(Worker) worker =
        fd < 0 ? NULL : worker_start(SYMBOLIZER_ROLE, SYMBOLIZER_TIMEOUT_MS, error);
    if (!worker)
        return NULL;

    g_auto(Message) reply = MESSAGE_INIT;
    GVariant *label = g_variant_new_take_string(g_utf8_make_valid(path, -1));
    if (!channel_send(worker_channel(worker), REQUEST_IDENTIFY, label, fd, error) ||
        !channel_receive(worker_channel(worker), &reply, error)) {
        g_prefix_error(error, "cannot read %s: ", path);
        return NULL;
    }
    g_autoptr(GVariant) body = message_body(&reply, IDENTITY_TYPE);
    g_autofree char *problem = reply_text(body, 0);
    g_autofree char *build_id = reply_text(body, 1);
    g_autofree char *code_hash = reply_text(body, 2);
    if ((code_hash[0] || build_id[0]) && is_hex_id(code_hash) && is_hex_id(build_id))
        return module_new(path, build_id, code_hash);
    fail(error, "%s", problem[0] ? problem : "the worker process sent a malformed reply");
    return NULL;
}
