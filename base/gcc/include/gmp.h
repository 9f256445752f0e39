/*
 * Stands in for GMP's header, so that nobody has to install it. GCC's headers name these in
 * declarations, and the plugin uses none of them.
 */
#pragma once

struct __mpz_struct {
};
typedef __mpz_struct mpz_t[1], *mpz_ptr;

void mpz_init(mpz_ptr);
void mpz_clear(mpz_ptr);
