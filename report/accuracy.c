#include "report/accuracy.h"

#include "base/figure.h"
#include "base/json/write.h"

void accuracy_print_text(const AccuracyView *view)
{
    printf("Method %s, paths of length %u in %s scope.\n", view->method, view->length, view->scope);
    printf("Samples: %s. Exact run: %s edges, %s distinct paths.\n\n",
           figure_count(view->samples).text, figure_count(view->exact_edges).text,
           figure_count(view->distinct_paths).text);
    puts("   Top  Accuracy  Coverage  Overlap  Phantom");
    for (size_t i = 0; i < view->score_count; i++) {
        const Accuracy *score = &view->scores[i];
        printf("%6u  %8.3f  %8.3f  %7.3f  %7.3f\n", score->top, score->accuracy, score->coverage,
               score->overlap, score->phantom);
    }
}

void accuracy_print_json(const AccuracyView *view)
{
    g_autoptr(json_object) document = json_document_new("accuracy", 1);
    json_put_text(document, "method", view->method);
    json_put_text(document, "scope", view->scope);
    json_put_count(document, "length", view->length);
    json_put_count(document, "samples", view->samples);
    json_put_count(document, "exact_edges", view->exact_edges);
    json_put_count(document, "distinct_paths", view->distinct_paths);
    json_object *scores = json_put_list(document, "scores");
    for (size_t i = 0; i < view->score_count; i++) {
        json_object *score = json_append_object(scores);
        json_put_count(score, "top", view->scores[i].top);
        json_put_number(score, "accuracy", view->scores[i].accuracy);
        json_put_number(score, "coverage", view->scores[i].coverage);
        json_put_number(score, "overlap", view->scores[i].overlap);
        json_put_number(score, "phantom", view->scores[i].phantom);
    }
    json_print(document, stdout);
}
