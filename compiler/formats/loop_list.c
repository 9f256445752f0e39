#include "compiler/formats/loop_list.h"

#include "depprof/verdict.h"

json_object *loop_list_read(const Node *document)
{
    const char *const verdicts[] = {verdict_name(VERDICT_PARALLEL),
                                    verdict_name(VERDICT_WITH_CLAUSES),
                                    verdict_name(VERDICT_DEPENDENT), verdict_name(VERDICT_UNKNOWN)};
    if (!field_is_present(document, "loops"))
        return NULL;
    FOR_EACH_ITEM (loop, document, "loops") {
        field_text(&loop, "file");
        field_text(&loop, "source_hash");
        field_count(&loop, "line", UINT32_MAX);
        field_count(&loop, "column", UINT32_MAX);
        field_choice(&loop, "verdict", verdicts, G_N_ELEMENTS(verdicts));
    }
    return field_list(document, "loops");
}

void loop_list_write(GString *text, json_object *list)
{
    size_t count = list ? json_object_array_length(list) : 0;
    for (size_t i = 0; i < count; i++) {
        g_string_append(text, i == 0 ? ",\n\"loops\":[\n" : ",\n");
        g_string_append(text, json_object_to_json_string_ext(json_object_array_get_idx(list, i),
                                                             JSON_C_TO_STRING_NOSLASHESCAPE));
    }
    if (count > 0)
        g_string_append_c(text, ']');
}
