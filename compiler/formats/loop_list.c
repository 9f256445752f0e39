#include "compiler/formats/loop_list.h"

#include "depprof/verdict.h"

json_object *loop_list_read(const JsonNode *document)
{
    const char *const verdicts[] = {verdict_name(VERDICT_PARALLEL),
                                    verdict_name(VERDICT_WITH_CLAUSES),
                                    verdict_name(VERDICT_DEPENDENT), verdict_name(VERDICT_UNKNOWN)};
    if (!json_field_is_present(document, "loops"))
        return NULL;
    FOR_EACH_ITEM (loop, document, "loops") {
        json_field_text(&loop, "file");
        json_field_text(&loop, "source_hash");
        json_field_count(&loop, "line", UINT32_MAX);
        json_field_count(&loop, "column", UINT32_MAX);
        json_field_choice(&loop, "verdict", verdicts, G_N_ELEMENTS(verdicts));
    }
    return json_field_list(document, "loops");
}
