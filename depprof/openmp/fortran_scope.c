#include "depprof/openmp/fortran_scope.h"

#include <string.h>

const char *procedure_keyword(const char *text)
{
    if (*text == '!' || g_str_has_prefix(text, "end") || g_str_has_prefix(text, "call") ||
        g_str_has_prefix(text, "use") || g_str_has_prefix(text, "if(") || is_assignment(text) ||
        strstr(text, "::"))
        return NULL;
    const char *function = strstr(text, "function");
    return strstr(text, "subroutine") ?: function && strchr(function, '(') ? function : NULL;
}

static bool opens_scope(const char *text)
{
    return (g_str_has_prefix(text, "program") && !is_assignment(text)) || procedure_keyword(text);
}

static bool closes_scope(const char *text)
{
    return strcmp(text, "end") == 0 ||
           (!is_assignment(text) &&
            (g_str_has_prefix(text, "endsubroutine") || g_str_has_prefix(text, "endfunction") ||
             g_str_has_prefix(text, "endprogram")));
}

uint32_t find_procedure(const FortranText *text, uint32_t index)
{
    for (unsigned closed = 0; index > 0; index--) {
        const char *statement = statement_at(text, index)->text;
        if (closes_scope(statement))
            closed++;
        else if (opens_scope(statement) && closed-- == 0)
            break;
    }
    return index;
}

/* Whether the name is an item of a list, right after one of these bytes. */
static bool lists(const char *text, const char *openers, const char *name)
{
    size_t length = strlen(name);
    for (; (text = strpbrk(text, openers)); text++)
        if (strncmp(text + 1, name, length) == 0 && strchr(",/", text[1 + length]))
            return true;
    return false;
}

static bool is_declared(const FortranText *text, uint32_t line, const char *keyword,
                        const char *openers, const char *name)
{
    unsigned depth = 0, declared_at = UINT_MAX;
    for (uint32_t i = 0; i < text->statements->len && statement_at(text, i)->first_line < line;
         i++) {
        const char *statement = statement_at(text, i)->text;
        if (g_str_has_prefix(statement, keyword) && lists(statement, openers, name))
            declared_at = MIN(declared_at, depth);
        else if (opens_scope(statement))
            depth++;
        else if (closes_scope(statement) && depth > 0 && declared_at == depth--)
            declared_at = UINT_MAX;
    }
    return declared_at != UINT_MAX;
}

bool fortran_is_in_namelist(const FortranText *text, uint32_t line, const char *name)
{
    return is_declared(text, line, "namelist/", ",/", name);
}

bool fortran_is_renamed(const FortranText *text, uint32_t line, const char *name)
{
    return is_declared(text, line, "use", ">", name);
}
