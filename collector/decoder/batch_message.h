/* A Batch, without its locations, on its way from the decoder. */
#pragma once

#include "base/batch.h"

/* A floating reference. */
GVariant *batch_to_variant(const Batch *batch);

/* Returns NULL unless every index, kind and weight in it is sound. */
Batch *batch_from_variant(GVariant *variant);

#define BATCH_VARIANT_TYPE "(a(ayss)ayayayayayayayay)"
