#include "compiler/formats/json_upgrade.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/json/read.h"
#include "compiler/formats/json_profile.h"
#include "compiler/gcc_versions.h"

/* Release 0.1.0 did not say which GCC had made the marks. */
static void name_marking_gcc(const JsonNode *root)
{
    if (json_field_has_items(root, "marks") && !json_field_has_items(root, "marked_by"))
        json_object_object_add(root->value, "marked_by",
                               json_tokener_parse("[{\"gcc\":" G_STRINGIFY(OLDEST_GCC) "}]"));
}

/*
 * To add a version, raise PROFILE_VERSION, add its steps at the end, and add a sample to
 * tests/data. A step rewrites one object, so a long list is never in memory as a whole.
 */
static const struct {
    uint32_t last_version; /* that needs the step */
    const char *key;       /* of the objects, or of the list that they are in; NULL for the root */
    void (*rewrite)(const JsonNode *object);
} steps[] = {
    {1, NULL, name_marking_gcc},
};

static void upgrade_object(const JsonNode *object)
{
    const JsonNode *root = object;
    while (root->parent)
        root = root->parent;
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        if (g_strcmp0(steps[i].key, object->key) == 0 &&
            json_get_count(root->value, "version") <= steps[i].last_version)
            steps[i].rewrite(object);
}

bool json_upgrade(JsonNode *root, const char *name, GError **error)
{
    uint64_t version = json_get_count(root->value, "version");
    if (version > PROFILE_VERSION &&
        g_str_has_prefix(json_get_text(root->value, "format"), "pathprof-"))
        return fail(error,
                    "%s needs a later pathprof (it has version %" PRIu64
                    ", and this one reads up to %d); upgrade pathprof",
                    name, version, PROFILE_VERSION);
    root->prepare = upgrade_object;
    upgrade_object(root);
    return true;
}
