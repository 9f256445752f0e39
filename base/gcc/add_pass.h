/*
 * Adds a pass to GCC that calls `run` for each function.
 * One with a name has a dump, and reports under -fopt-info-ipa, as our other passes do.
 */
#pragma once

#include "base/gcc/plugin.h"

#include <context.h>
#include <tree-pass.h>

template <typename Kind>
static void add_pass(opt_pass_type type, void (*run)(), const char *neighbour,
                     pass_positioning_ops side, const char *name = nullptr)
{
    struct Pass : Kind {
        Pass(const pass_data &data, void (*function)()) : Kind(data, g), body(function)
        {
        }

        unsigned execute(function *) override
        {
            body();
            return 0;
        }

        void (*body)();
    };
    pass_data data = {
        type, name ?: "*pathprof", name ? OPTGROUP_IPA : OPTGROUP_NONE, TV_PLUGIN_RUN, 0, 0, 0, 0,
        0};
    register_pass_info place = {new Pass(data, run), neighbour, 1, side};
    register_callback(PLUGIN_NAME, PLUGIN_PASS_MANAGER_SETUP, nullptr, &place);
}
