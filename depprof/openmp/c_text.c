#include "depprof/openmp/c_text.h"

#include <string.h>

#include "base/binary_search.h"
#include "base/text.h"

enum {
    MAX_RAW_DELIMITER = 16,
};

typedef struct {
    uint32_t open; /* the innermost bracket that was open at its #if */
    bool is_dead;  /* #if 0 */
} Conditional;

typedef struct {
    CText *c;
    const char *at, *end;
    uint32_t open;
    GArray *conditionals;
} Lexer;

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || byte & 0x80;
}

/* Of a backslash and a newline, which join two lines; or 0. */
static size_t splice_length(const char *at)
{
    if (*at != '\\')
        return 0;
    size_t length = 1 + strspn(at + 1, " \t\r");
    return at[length] == '\n' ? length + 1 : 0;
}

static const char *after(const char *at, const char *end, const char *text)
{
    const char *found = memmem(at, end - at, text, strlen(text));
    return found ? found + strlen(text) : end;
}

/* Stops at a line's end. */
static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && *at != '\n') {
        if (at[0] == '/' && at[1] == '*')
            at = after(at + 2, end, "*/");
        else if (at[0] == '/' && at[1] == '/')
            while (at < end && *at != '\n')
                at += splice_length(at) ?: 1;
        else if (g_ascii_isspace(*at) || *at == '\v' || splice_length(at))
            at += splice_length(at) ?: 1;
        else
            break;
    }
    return at;
}

/* An apostrophe in dead text must not swallow more than its line. */
static const char *skip_quoted(const char *at, const char *end)
{
    char quote = *at++;
    while (at < end && *at != quote && *at != '\n')
        at += splice_length(at) ?: *at == '\\' && at + 1 < end ? 2 : 1;
    return at + (at < end && *at == quote);
}

static const char *skip_raw(const char *quote, const char *end)
{
    const char *open = memchr(quote, '(', MIN(end - quote, MAX_RAW_DELIMITER + 2));
    if (!open)
        return skip_quoted(quote, end);
    g_autofree char *closing = g_strdup_printf(")%.*s\"", (int)(open - quote - 1), quote + 1);
    return after(open, end, closing);
}

static bool is_listed(const char *text, size_t length, const char *texts)
{
    while (*texts) {
        size_t each = strcspn(texts, " ");
        if (each == length && memcmp(text, texts, length) == 0)
            return true;
        texts += each + (texts[each] == ' ');
    }
    return false;
}

static const char *skip_token(const char *start, const char *end)
{
    const char *at = start;
    if (*at == '"' || *at == '\'')
        return skip_quoted(at, end);
    if (g_ascii_isdigit(*at)) {
        while (is_word_byte(*at) || *at == '.' || (*at == '\'' && is_word_byte(at[1])) ||
               ((*at == '+' || *at == '-') && strchr("eEpP", at[-1])))
            at++;
        return at;
    }
    while (is_word_byte(*at))
        at++;
    if (at > start)
        return *at == '"' && is_listed(start, at - start, "R LR uR UR u8R") ? skip_raw(at, end)
                                                                            : at;
    if (end - at >= 3 && is_listed(at, 3, "<<= >>= <=> ..."))
        return at + 3;
    bool is_pair = end - at >= 2 && is_listed(at, 2,
                                              ":: -> ++ -- << >> <= >= == != && || "
                                              "+= -= *= /= %= &= |= ^= ##");
    return at + 1 + is_pair;
}

static void follow_conditional(Lexer *lexer, const char *text)
{
    GArray *stack = lexer->conditionals;
    if (g_str_has_prefix(text, "if")) {
        g_array_append_val(stack, ((Conditional){lexer->open, strcmp(text, "if 0") == 0}));
        return;
    }
    if (stack->len == 0)
        return;
    Conditional *top = &g_array_index(stack, Conditional, stack->len - 1);
    if (g_str_has_prefix(text, "el")) {
        lexer->open = top->open;
        top->is_dead = false;
    } else if (g_str_has_prefix(text, "endif")) {
        lexer->open = top->is_dead ? top->open : lexer->open;
        g_array_set_size(stack, stack->len - 1);
    }
}

static void note_macro(CText *c, const char *definition)
{
    size_t length = strcspn(definition, " (");
    char *name = g_strndup(definition, length);
    bool is_again = g_hash_table_contains(c->macros, name);
    g_hash_table_insert(c->macros, name, is_again ? NULL : (void *)(definition + length));
}

static void read_directive(Lexer *lexer)
{
    GString *text = g_string_new(NULL);
    const char *last = lexer->at + 1;
    for (unsigned count = 0;; count++) {
        const char *start = skip_blanks(last, lexer->end);
        lexer->at = start;
        if (start == lexer->end || *start == '\n')
            break;
        if (count > 0 && !(count == 2 && start == last && *start == '('))
            g_string_append_c(text, ' ');
        last = skip_token(start, lexer->end);
        g_string_append_len(text, start, last - start);
    }
    CText *c = lexer->c;
    CDirective directive = {c->tokens->len, g_string_free(text, FALSE)};
    g_array_append_val(c->directives, directive);
    follow_conditional(lexer, directive.text);
    if (g_str_has_prefix(directive.text, "define "))
        note_macro(c, directive.text + strlen("define "));
    c->renumbers |= g_str_has_prefix(directive.text, "line ") || g_ascii_isdigit(*directive.text);
}

static void read_token(Lexer *lexer)
{
    GArray *tokens = lexer->c->tokens;
    const char *start = lexer->at;
    lexer->at = skip_token(start, lexer->end);
    CToken token = {start - lexer->c->text, lexer->at - start, lexer->open, NO_TOKEN,
                    is_word_byte(*start) && !g_ascii_isdigit(*start) && lexer->at[-1] != '"'};
    if (*start == '(' || *start == '[' || *start == '{') {
        lexer->open = tokens->len;
    } else if ((*start == ')' || *start == ']' || *start == '}') && lexer->open != NO_TOKEN) {
        CToken *opener = &g_array_index(tokens, CToken, lexer->open);
        opener->partner = tokens->len;
        token.partner = lexer->open;
        token.parent = lexer->open = opener->parent;
    }
    g_array_append_val(tokens, token);
}

static void directive_clear(void *directive)
{
    g_free(((CDirective *)directive)->text);
}

CText *c_text_new(const char *text, size_t size)
{
    CText *c = g_new(CText, 1);
    *c = (CText){
        .text = text,
        .tokens = g_array_new(FALSE, FALSE, sizeof(CToken)),
        .directives = g_array_new(FALSE, FALSE, sizeof(CDirective)),
        .macros = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    g_array_set_clear_func(c->directives, directive_clear);
    g_autoptr(GArray) conditionals = g_array_new(FALSE, FALSE, sizeof(Conditional));
    Lexer lexer = {c, text, text + size, NO_TOKEN, conditionals};
    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        lexer.at += strlen(BYTE_ORDER_MARK);
    for (bool begins_line = true; (lexer.at = skip_blanks(lexer.at, lexer.end)) < lexer.end;) {
        bool ends_line = *lexer.at == '\n';
        if (ends_line)
            lexer.at++;
        else if (begins_line && *lexer.at == '#')
            read_directive(&lexer);
        else
            read_token(&lexer);
        begins_line = ends_line;
    }
    return c;
}

void c_text_free(CText *c)
{
    if (!c)
        return;
    g_array_unref(c->tokens);
    g_hash_table_unref(c->macros);
    g_array_unref(c->directives);
    g_free(c);
}

const CToken *c_token(const CText *c, uint32_t index)
{
    static const CToken none = {.parent = NO_TOKEN, .partner = NO_TOKEN};
    return index < c->tokens->len ? &g_array_index(c->tokens, CToken, index) : &none;
}

bool c_is(const CText *c, uint32_t index, const char *text)
{
    const CToken *token = c_token(c, index);
    return token->length == strlen(text) && !memcmp(c->text + token->offset, text, token->length);
}

bool c_is_any(const CText *c, uint32_t index, const char *texts)
{
    const CToken *token = c_token(c, index);
    return is_listed(c->text + token->offset, token->length, texts);
}

bool c_same(const CText *c, uint32_t left, uint32_t right)
{
    const CToken *a = c_token(c, left), *b = c_token(c, right);
    return a->length == b->length && !memcmp(c->text + a->offset, c->text + b->offset, a->length);
}

char *c_spelling(const CText *c, uint32_t index)
{
    return g_strndup(c->text + c_token(c, index)->offset, c_token(c, index)->length);
}

uint32_t c_skip(const CText *c, uint32_t index)
{
    if (index >= c->tokens->len)
        return NO_TOKEN;
    if (!c_is_any(c, index, "( [ {"))
        return index + 1;
    uint32_t partner = c_token(c, index)->partner;
    return partner == NO_TOKEN ? NO_TOKEN : partner + 1;
}

uint32_t c_find(const CText *c, uint32_t from, uint32_t to, const char *texts)
{
    while (from < to && !c_is_any(c, from, texts))
        from = c_skip(c, from);
    return MIN(from, to);
}

uint32_t c_token_from(const CText *c, size_t offset)
{
    return FIRST_INDEX(i, c->tokens->len, c_token(c, i)->offset >= offset);
}
