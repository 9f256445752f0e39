#include "tests/support/numbered_batches.h"

#include <inttypes.h>

enum {
    MODULES = 3,
};

void add_numbered(Store *store, const char *id, const char *host, int64_t start_ns, uint32_t number)
{
    g_autoptr(Batch) batch = batch_new();
    g_autofree char *hash = g_strdup_printf("%02u", number % MODULES);
    g_autofree char *path = g_strdup_printf("/%s/%s", host, hash);
    g_autofree char *function = g_strdup_printf("f%u", number);
    g_ptr_array_add(batch->modules, module_new(path, "", hash));
    g_array_append_vals(batch->transfers, &(Transfer){number, MAX_BATCHES, TRANSFER_TAKEN, 2}, 1);
    g_array_append_vals(batch->transfer_tallies, &(Tally){1, number + 1}, 1);
    g_array_append_vals(batch->mispredicts, &(Mispredicts){0, 1}, 1);
    g_array_append_vals(batch->ranges, &(RangeTally){number, number, {1, number + 1}}, 1);
    g_array_append_vals(batch->endings, &(EarlyEnd){number, 1, COUNTER_ENDED_FAULT, "div"}, 1);
    /* Batches may disagree on the stride. */
    bool is_odd = start_ns / NS_PER_SECOND % 2;
    InstructionTally load = {number, INSTRUCTION_LOAD,  4, is_odd ? 8 : -4, 9, 3, 2,
                             60,     .time = number + 1};
    g_array_append_val(batch->instructions, load);
    g_array_append_vals(batch->steps, &(uint32_t){0}, 1);
    g_array_append_vals(batch->paths, &(PartialPath){0, 1, 0, number + 1}, 1);
    Location *from = location_new(number), *to = location_new(MAX_BATCHES);
    location_add_frame(from, function, "a.c", number + 1, 0);
    location_add_frame(to, "target", host, 1, 0); /* on which hosts disagree */
    g_ptr_array_add(batch->locations, from);
    g_ptr_array_add(batch->locations, to);
    batch->counters[COUNTER_SAMPLES] = batch->counters[COUNTER_EDGES] = 1;
    must_add(store,
             &(Segment){id, host, "lbr", WEIGHTING_COUNT, start_ns, start_ns + NS_PER_SECOND},
             batch);
}

static void add_weight(const Sample *sample, void *weights)
{
    ((double *)weights)[sample->steps[0]] += sample->weight;
}

BatchCounts read_batches(const char *path)
{
    g_autoptr(Store) store = must_open_store(path, STORE_READ);
    g_autoptr(Snapshot) snapshot = snapshot_open(store, NULL, NULL);
    const Profile *profile = snapshot_profile(snapshot, NULL);
    g_autoptr(GArray) ranges = snapshot_ranges(snapshot, NULL);
    g_autofree double *sampled = g_new0(double, MAX_BATCHES);
    assert_true(snapshot_each_sample(snapshot, add_weight, sampled, NULL));
    assert_int_equal(ranges->len, profile->transfers->len);

    const GArray *segments = snapshot_segments(snapshot);
    BatchCounts numbers = {.segments = segments->len, .set_aside = snapshot_set_aside(snapshot)};
    for (guint i = 0; i < profile->transfers->len; i++) {
        CodeAddress from = g_array_index(profile->transfers, Transfer, i).from;
        Tally tally = g_array_index(profile->transfer_tallies, Tally, i);
        g_autoptr(Location) location = snapshot_location(snapshot, from, NULL);
        uint32_t number = code_vaddr(from);
        assert_true(tally.weight == (number + 1.0) * tally.count && sampled[i] == tally.weight);
        assert_memory_equal(&g_array_index(ranges, RangeTally, i),
                            (&(RangeTally){from, from, tally}), sizeof(RangeTally));
        assert_int_equal(profile_prediction(profile, i).missed, tally.count);
        assert_int_equal(location->frames->len, 1);
        assert_int_equal(g_array_index(location->frames, Frame, 0).line, number + 1);
        numbers.counts[number] = tally.count;
        numbers.total += tally.count;
    }
    g_autoptr(GArray) endings = snapshot_endings(snapshot, MAX_BATCHES, NULL);
    assert_int_equal(endings->len, profile->transfers->len);
    for (guint i = 0; i < endings->len; i++) {
        const EndingPlace *place = &g_array_index(endings, EndingPlace, i);
        assert_int_equal(place->count, numbers.counts[place->location->address]);
    }
    g_autoptr(GArray) loads = snapshot_instructions(snapshot, NULL);
    assert_int_equal(loads->len, profile->transfers->len);
    for (guint i = 0; i < loads->len; i++) {
        const InstructionTally *load = &g_array_index(loads, InstructionTally, i);
        uint64_t number = code_vaddr(load->address), count = numbers.counts[number];
        assert_true(load->runs == 9 * count && load->fresh == 3 * count &&
                    load->spread_bits == 60 * count);
        assert_true(load->time == (number + 1.0) * count && load->strided >= count);
    }
    uint64_t samples = 0;
    for (guint i = 0; i < segments->len; i++)
        samples += g_array_index(segments, SegmentSummary, i).counters[COUNTER_SAMPLES];
    assert_int_equal(samples, numbers.total);
    return numbers;
}

static void describe_segment(GString *text, const SegmentSummary *summary)
{
    const Segment *segment = &summary->segment;
    g_string_append_printf(text,
                           "segment %s %s %s %s %" PRId64 "-%" PRId64 " of %" PRIu64
                           ", steps %" PRIu64 " %" PRIu64 " %" PRIu64 "%s",
                           segment->id, segment->host, segment->source,
                           weighting_name(segment->weighting), segment->start_ns, segment->end_ns,
                           summary->recordings, summary->path_steps, summary->kept_steps,
                           summary->exact_steps, summary->sampled ? ", sampled" : "");
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (summary->counters[i] > 0)
            g_string_append_printf(text, " %s=%" PRIu64, counter_info[i].name,
                                   summary->counters[i]);
    g_string_append_c(text, '\n');
}

static void describe_location(GString *text, Snapshot *snapshot, CodeAddress address)
{
    g_autoptr(Location) location = snapshot_location(snapshot, address, NULL);
    g_string_append_printf(text, "  %u:%" PRIx64 " in %" PRIx64, code_module(address),
                           code_vaddr(address), location->function_start);
    for (guint i = 0; i < location->frames->len; i++) {
        const Frame *frame = &g_array_index(location->frames, Frame, i);
        g_string_append_printf(text, " %s %s:%u:%u", frame->function, frame->file, frame->line,
                               frame->column);
    }
    g_string_append_c(text, '\n');
}

static void describe_steps(GString *text, const uint32_t *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, " %u", steps[i]);
    g_string_append_c(text, '\n');
}

static void describe_sample(const Sample *sample, void *text)
{
    g_string_append_printf(text, "sample %u %g:", sample->count, sample->weight);
    describe_steps(text, sample->steps, sample->step_count);
}

static void describe_run(uint32_t thread, const uint32_t *steps, size_t count, void *text)
{
    g_string_append_printf(text, "run %u:", thread);
    describe_steps(text, steps, count);
}

static void describe_profile(GString *text, Snapshot *snapshot)
{
    const Profile *profile = snapshot_profile(snapshot, NULL);
    for (guint i = 0; i < profile->modules->len; i++) {
        const Module *module = profile->modules->pdata[i];
        int64_t first_ns = 0;
        assert_true(snapshot_module_first_ns(snapshot, i, &first_ns, NULL));
        g_string_append_printf(text, "module %s [%s] %s from %" PRId64 "\n", module->path,
                               module->build_id, module->code_hash, first_ns);
    }
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, Transfer, i);
        Tally tally = g_array_index(profile->transfer_tallies, Tally, i);
        Prediction prediction = profile_prediction(profile, i);
        g_string_append_printf(text,
                               "transfer %u: kind %u, length %u, %" PRIu64 " %g, missed %" PRIu64
                               "/%" PRIu64 "\n",
                               i, transfer->kind, transfer->length, tally.count, tally.weight,
                               prediction.missed, prediction.judged);
        describe_location(text, snapshot, transfer->from);
        describe_location(text, snapshot, transfer->to);
    }
    g_autoptr(GArray) ranges = snapshot_ranges(snapshot, NULL);
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        g_string_append_printf(text, "range %u:%" PRIx64 "-%" PRIx64 " %" PRIu64 " %g\n",
                               code_module(range->first), code_vaddr(range->first),
                               code_vaddr(range->last), range->tally.count, range->tally.weight);
    }
}

static void describe_endings(GString *text, Snapshot *snapshot)
{
    g_autoptr(GArray) endings = snapshot_endings(snapshot, MAX_BATCHES, NULL);
    for (guint i = 0; i < endings->len; i++) {
        const EndingPlace *place = &g_array_index(endings, EndingPlace, i);
        g_string_append_printf(text, "ending %s:%" PRIx64 " %s %s %" PRIu64 "\n",
                               place->module->code_hash, place->location->address,
                               place->instruction, counter_info[place->reason].name, place->count);
    }
}

char *describe_database(const char *path)
{
    GString *text = g_string_new(NULL);
    g_autoptr(Store) store = must_open_store(path, STORE_READ);
    for (Weighting weighting = WEIGHTING_TIME; weighting <= WEIGHTING_COUNT; weighting++) {
        g_autoptr(Snapshot) snapshot =
            snapshot_open(store, &(SegmentFilter){.weighting = &weighting}, NULL);
        const GArray *segments = snapshot_segments(snapshot);
        for (guint i = 0; i < segments->len; i++)
            describe_segment(text, &g_array_index(segments, SegmentSummary, i));
        g_string_append_printf(text, "set aside %u\n", snapshot_set_aside(snapshot));
        describe_profile(text, snapshot);
        describe_endings(text, snapshot);
        assert_true(snapshot_each_sample(snapshot, describe_sample, text, NULL));
        assert_true(snapshot_each_exact_run(snapshot, describe_run, text, NULL));
    }
    return g_string_free(text, FALSE);
}

Merged must_merge(const char *out, const char *in)
{
    g_autoptr(Store) to = must_open_store(out, STORE_WRITE);
    g_autoptr(Store) from = must_open_store(in, STORE_READ);
    g_autoptr(GError) error = NULL;
    Merged merged = {0};
    if (store_merge(to, from, NULL, &merged, &error) != MERGE_DONE)
        fail_msg("%s", error->message);
    return merged;
}

Maintenance must_maintain(Store *store, Retention retention, const char *open_id, int64_t now_ns)
{
    g_autoptr(GError) error = NULL;
    Maintenance done;
    if (!store_maintain(store, &retention, open_id, now_ns, &done, &error))
        fail_msg("%s", error->message);
    return done;
}
