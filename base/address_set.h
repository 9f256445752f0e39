/* A set of code addresses. They lie close together, so each takes only a few bytes of a bitmap. */
#pragma once

#include "base/index_table.h"
#include "base/transfer.h"

typedef struct {
    IndexTable blocks;
} AddressSet;

AddressSet address_set_new(void);
void address_set_clear(AddressSet *set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AddressSet, address_set_clear)

/* Returns whether it is new. */
bool address_set_add(AddressSet *set, CodeAddress address);
bool address_set_contains(const AddressSet *set, CodeAddress address);

size_t address_set_bytes(const AddressSet *set);
