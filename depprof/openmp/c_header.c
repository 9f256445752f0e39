#include "depprof/openmp/c_header.h"

#include <string.h>

#include "depprof/openmp/directive_site.h"

#define BAD_START "its header does not begin by setting one variable with ="
#define BAD_TEST "its test is not one comparison of the index with a bound"
#define BAD_STEP "its step is not one addition to the index"
#define FOREIGN_MACRO "a macro writes it, which this file does not define once as a for header"

#define RELATIONS "< <= > >= !="
#define ASSIGNMENTS "= += -= *= /= %= &= |= ^= <<= >>= ++ --"
#define LOOSER_THAN_RELATIONS "== != & ^ | && || ? , and or"

/* Whether [from, to) is an expression that neither names the index nor changes anything. */
static bool is_plain_operand(const CText *c, uint32_t from, uint32_t to, uint32_t index)
{
    for (uint32_t i = from; i < to; i++)
        if (c_is_any(c, i, ASSIGNMENTS) || (c_same(c, i, index) && !c_is_any(c, i - 1, ". -> ::")))
            return false;
    return from < to && c_find(c, from, to, ",") == to;
}

/* A < that follows a name, and whose > comes before ( or ::, encloses a template's arguments. */
static uint32_t skip_operand(const CText *c, uint32_t at, uint32_t to)
{
    if (!c_is(c, at, "<") || !c_token(c, at - 1)->is_word)
        return c_skip(c, at);
    uint32_t close = c_find(c, at, to, ">");
    return close < to && c_is_any(c, close + 1, "( ::") ? close + 1 : NO_TOKEN;
}

static bool is_bound(const CText *c, uint32_t from, uint32_t to, uint32_t index)
{
    uint32_t at = from;
    for (; at < to; at = skip_operand(c, at, to))
        if (c_is_any(c, at, LOOSER_THAN_RELATIONS " <= > >=") && !(at == from && c_is(c, at, "&")))
            return false;
    return at == to && is_plain_operand(c, from, to, index);
}

/* Returns the relation's token, or NO_TOKEN. */
static uint32_t find_relation(const CText *c, uint32_t from, uint32_t to, uint32_t index)
{
    if (c_same(c, from, index) && c_is_any(c, from + 1, RELATIONS) &&
        is_bound(c, from + 2, to, index))
        return from + 1;
    if (c_same(c, to - 1, index) && c_is_any(c, to - 2, RELATIONS) &&
        is_bound(c, from, to - 2, index))
        return to - 2;
    return NO_TOKEN;
}

static bool is_addend(const CText *c, uint32_t from, uint32_t to, uint32_t index)
{
    return is_plain_operand(c, from, to, index) &&
           c_find(c, from, to, LOOSER_THAN_RELATIONS " << >> " RELATIONS) == to;
}

static bool is_step(const CText *c, uint32_t from, uint32_t to, uint32_t index, bool must_be_one)
{
    if (to - from == 2)
        return (c_same(c, from, index) && c_is_any(c, from + 1, "++ --")) ||
               (c_is_any(c, from, "++ --") && c_same(c, from + 1, index));
    if (!c_same(c, from, index))
        return false;
    if (c_is_any(c, from + 1, "+= -="))
        return must_be_one ? to - from == 3 && c_is(c, from + 2, "1")
                           : is_plain_operand(c, from + 2, to, index);
    if (!c_is(c, from + 1, "=") || (must_be_one && (to - from != 5 || !c_is(c, from + 4, "1"))))
        return false;
    if (c_same(c, from + 2, index))
        return c_is_any(c, from + 3, "+ -") && is_addend(c, from + 4, to, index);
    return c_same(c, to - 1, index) && c_is(c, to - 2, "+") &&
           is_addend(c, from + 2, to - 2, index);
}

static const char *check_parts(const CText *c, uint32_t open, uint32_t close)
{
    uint32_t first = c_find(c, open + 1, close, ";");
    if (first == close)
        return c_find(c, open + 1, close, ":") < close ? NULL : SITE_UNREADABLE;
    uint32_t second = c_find(c, first + 1, close, ";");
    uint32_t equals = c_find(c, open + 1, first, "="), index = equals - 1;
    if (second == close || equals == first || !c_token(c, index)->is_word ||
        c_is_any(c, index - 1, ". -> :: ,") || !is_plain_operand(c, equals + 1, first, index))
        return BAD_START;
    uint32_t relation = find_relation(c, first + 1, second, index);
    if (relation == NO_TOKEN)
        return BAD_TEST;
    if (!is_step(c, second + 1, close, index, c_is(c, relation, "!=")))
        return BAD_STEP;
    /* Such a loop ends only by wrapping around, and OpenMP would count its iterations wrongly. */
    bool must_rise = c_is_any(c, relation, "< <=") == c_same(c, first + 1, index);
    bool falls = c_find(c, second + 1, close, "-- -=") < close ||
                 (c_same(c, second + 3, index) && c_is(c, second + 4, "-")) ||
                 c_is(c, second + 3, "-");
    return must_rise == falls && !c_is(c, relation, "!=") ? "its step leads away from its bound"
                                                          : NULL;
}

static void append_tokens(GString *text, const CText *c, uint32_t from, uint32_t to)
{
    for (uint32_t i = from; i < to; i++) {
        g_string_append_len(text, c->text + c_token(c, i)->offset, c_token(c, i)->length);
        g_string_append_c(text, ' ');
    }
}

/* The macro's text with the arguments of the use at `open` in place of its parameters. */
static GString *expand(const CText *macro, uint32_t parameters_end, const CText *c, uint32_t open)
{
    GString *text = g_string_new(NULL);
    uint32_t close = c_token(c, open)->partner;
    for (uint32_t i = parameters_end; i < macro->tokens->len; i++) {
        uint32_t parameter = 1, argument = open + 1;
        for (; parameter < parameters_end && !c_same(macro, parameter, i); parameter += 2)
            argument = MIN(c_find(c, argument, close, ",") + 1, close);
        if (parameter < parameters_end && c_token(macro, i)->is_word)
            append_tokens(text, c, argument, c_find(c, argument, close, ","));
        else
            append_tokens(text, macro, i, i + 1);
    }
    return text;
}

static const char *check_macro(const CText *c, uint32_t use, uint32_t *body)
{
    g_autofree char *name = c_spelling(c, use);
    const char *definition = g_hash_table_lookup(c->macros, name);
    if (!definition)
        return FOREIGN_MACRO;
    bool takes_arguments = *definition == '(';
    *body = takes_arguments ? c_skip(c, use + 1) : use + 1;
    g_autoptr(CText) macro = c_text_new(definition, strlen(definition));
    uint32_t parameters_end = takes_arguments ? c_skip(macro, 0) : 0;
    if (*body == NO_TOKEN || parameters_end == NO_TOKEN ||
        (takes_arguments && !c_is(c, use + 1, "(")))
        return SITE_UNREADABLE;
    g_autoptr(GString) text = expand(macro, parameters_end, c, use + 1);
    g_autoptr(CText) header = c_text_new(text->str, text->len);
    if (!c_is(header, 0, "for") || !c_is(header, 1, "(") ||
        c_skip(header, 1) != header->tokens->len)
        return FOREIGN_MACRO;
    return check_parts(header, 1, header->tokens->len - 1);
}

const char *c_header_check(const CText *c, uint32_t keyword, uint32_t *body)
{
    if (c_is_any(c, keyword, "while do"))
        return SITE_WHILE;
    if (!c_is(c, keyword, "for"))
        return c_is(c, keyword + 1, ":") || c_is(c, keyword, "goto")
                   ? "it is made with goto"
                   : check_macro(c, keyword, body);
    *body = c_skip(c, keyword + 1);
    if (!c_is(c, keyword + 1, "(") || *body == NO_TOKEN)
        return SITE_UNREADABLE;
    return check_parts(c, keyword + 1, *body - 1);
}

static bool mentions(const CText *c, uint32_t from, uint32_t to, const char *name)
{
    for (; from < to; from++)
        if (c_is(c, from, name) && !c_is_any(c, from - 1, ". ->"))
            return true;
    return false;
}

bool c_header_mentions(const CText *c, uint32_t keyword, const char *name)
{
    g_autofree char *word = c_spelling(c, keyword);
    const char *definition = g_hash_table_lookup(c->macros, word) ?: "";
    g_autoptr(CText) macro = c_text_new(definition, strlen(definition));
    return mentions(macro, 0, macro->tokens->len, name) ||
           (c_is(c, keyword + 1, "(") && mentions(c, keyword + 1, c_skip(c, keyword + 1), name));
}
