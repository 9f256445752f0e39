/*
 * Adds the recording that standard input describes to the database argv[1], so that the views can
 * be tested on profiles whose every figure is known. tests/made_profile.py writes the description.
 */
#include <json.h>
#include <stdio.h>
#include <string.h>

#include "db/store.h"

#define EACH(item, list)                                                                           \
    for (size_t item##_index = 0; ((item) = json_object_array_get_idx(list, item##_index));        \
         item##_index++)

static uint64_t number_at(json_object *list, size_t index)
{
    return json_object_get_uint64(json_object_array_get_idx(list, index));
}

static const char *text_at(json_object *list, size_t index)
{
    return json_object_get_string(json_object_array_get_idx(list, index));
}

static void read_code(Batch *batch, json_object *input)
{
    json_object *item, *frame;
    EACH(item, json_object_object_get(input, "modules"))
    {
        g_ptr_array_add(batch->modules,
                        module_new(text_at(item, 0), text_at(item, 1), text_at(item, 2)));
    }
    EACH(item, json_object_object_get(input, "transfers"))
    {
        Transfer transfer = {number_at(item, 0), number_at(item, 1), number_at(item, 2),
                             number_at(item, 3)};
        Tally tally = {number_at(item, 4), number_at(item, 5)};
        g_array_append_val(batch->transfers, transfer);
        g_array_append_val(batch->transfer_tallies, tally);
    }
    EACH(item, json_object_object_get(input, "locations"))
    {
        Location *location = location_new(number_at(item, 0));
        location->owner = geteuid();
        location->function_start = number_at(item, 1);
        EACH(frame, json_object_array_get_idx(item, 2))
        {
            location_add_frame(location, text_at(frame, 0), text_at(frame, 1), number_at(frame, 2),
                               0);
        }
        g_ptr_array_add(batch->locations, location);
    }
}

static void read_samples(Batch *batch, json_object *input)
{
    json_object *item, *step;
    EACH(item, json_object_object_get(input, "paths"))
    {
        PartialPath path = {batch->steps->len, 0, number_at(item, 0), number_at(item, 1)};
        EACH(step, json_object_array_get_idx(item, 2))
        {
            uint32_t index = json_object_get_int(step);
            g_array_append_val(batch->steps, index);
            path.step_count++;
        }
        g_array_append_val(batch->paths, path);
    }
    json_object *counters = json_object_object_get(input, "counters");
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        batch->counters[counter] =
            json_object_get_uint64(json_object_object_get(counters, counter_info[counter].name));
}

int main(int argc, char **argv)
{
    json_object *input = json_object_from_fd(0);
    if (argc != 2 || !input)
        return 2;
    g_autoptr(Batch) batch = batch_new();
    read_code(batch, input);
    read_samples(batch, input);

    json_object *about = json_object_object_get(input, "segment");
    g_autofree char *id = g_uuid_string_random();
    Segment segment = {id,
                       text_at(about, 0),
                       text_at(about, 1),
                       strcmp(text_at(about, 2), "count") == 0 ? WEIGHTING_COUNT : WEIGHTING_TIME,
                       number_at(about, 3),
                       number_at(about, 4)};
    g_autoptr(GError) error = NULL;
    g_autoptr(Store) store = store_open(argv[1], STORE_WRITE, &error);
    bool added = store && store_add(store, &segment, batch, &error);
    if (!added)
        fprintf(stderr, "%s\n", error->message);
    json_object_put(input);
    return !added;
}
