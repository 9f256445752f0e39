/* A Batch, without its locations, on its way from the decoder. */
#pragma once

#include "base/batch.h"

/* This and the next return a floating reference. */
static inline GVariant *bytes_variant(const void *bytes, size_t size)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
}

GVariant *batch_to_variant(const Batch *batch);

/* Returns NULL unless the batch is valid, and is one that the decoder could have made. */
Batch *batch_from_variant(GVariant *variant);

#define BATCH_VARIANT_TYPE "(a(ayss)ayayayayayayayayay)"
