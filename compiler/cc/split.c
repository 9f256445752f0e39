#include "compiler/cc/split.h"

#include <fcntl.h>
#include <libiberty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/scratch.h"

typedef struct {
    const CompilerCall *call;
    Compiler compiler;
    CallRunner run;
    void *context;
    const Scratch *spare;
} Splitter;

/* A command that is being put together. */
typedef struct {
    GStrvBuilder *words;
    const char *language;
} Step;

static Step step_begin(const Splitter *splitter)
{
    Step step = {compiler_call_begin(splitter->call), "none"};
    /* Each step gets the options of all. */
    if (splitter->compiler.family == COMPILER_CLANG)
        g_strv_builder_add(step.words, "-Qunused-arguments");
    return step;
}

static void step_add(Step *step, const char *word, const char *language)
{
    if (language && strcmp(language, step->language) != 0) {
        g_strv_builder_add_many(step->words, "-x", language, NULL);
        step->language = language;
    }
    g_strv_builder_add(step->words, word);
}

/* The arguments of a response file may not fit on a command line, so they go into another. */
static void move_to_response_file(char **arguments, const Scratch *spare)
{
    g_autofree char *word = g_strconcat("@", spare, "/arguments", NULL);
    FILE *file = fopen(word + 1, "we");
    bool is_written = file && writeargv(arguments, file) == 0;
    if (!file || fclose(file) != 0 || !is_written)
        return;
    for (char **each = arguments; *each; each++)
        g_clear_pointer(each, g_free);
    arguments[0] = g_steal_pointer(&word);
}

static int step_run(const Splitter *splitter, Step *step, const char *output)
{
    if (output)
        g_strv_builder_add_many(step->words, "-o", output, NULL);
    g_auto(GStrv) words = g_strv_builder_end(step->words);
    g_strv_builder_unref(step->words);
    if (splitter->call->has_response_file)
        move_to_response_file(words + splitter->call->program_size, splitter->spare);
    g_autoptr(CompilerCall) call = compiler_call_new(words);
    return splitter->run(call, true, splitter->context);
}

static char *without_suffix(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? g_strndup(path, dot - path) : g_strdup(path);
}

/* Make must hear that the result depends on the headers, and not the object. A later -MF wins. */
static void name_dependencies(Step *step, const CompilerCall *call)
{
    if (!call->output || (!compiler_call_has(call, "-MD") && !compiler_call_has(call, "-MMD")))
        return;
    g_autofree char *stem = without_suffix(call->output), *file = g_strconcat(stem, ".d", NULL);
    g_strv_builder_add_many(step->words, "-MF", file, NULL);
    if (!compiler_call_has(call, "-MT") && !compiler_call_has(call, "-MQ"))
        g_strv_builder_add_many(step->words, "-MQ", call->output, NULL);
}

static int compile(const Splitter *splitter, const Argument *source, const char *object)
{
    Step step = step_begin(splitter);
    name_dependencies(&step, splitter->call);
    const GArray *arguments = splitter->call->arguments;
    for (guint i = 0; i < arguments->len; i++) {
        const Argument *argument = &g_array_index(arguments, Argument, i);
        if (argument == source || argument->kind == ARGUMENT_OPTION)
            step_add(&step, argument->word, argument->language);
    }
    if (object)
        g_strv_builder_add(step.words, "-c");
    return step_run(splitter, &step, object ?: splitter->call->output);
}

/* Links, with `objects` in place of the sources, or else takes the inputs that are no sources. */
static int finish(const Splitter *splitter, char **objects)
{
    const CompilerCall *call = splitter->call;
    bool has_input = call->links;
    for (guint i = 0; i < call->arguments->len; i++)
        has_input |= g_array_index(call->arguments, Argument, i).kind == ARGUMENT_OTHER_INPUT;
    if (!has_input)
        return EXIT_SUCCESS;
    Step step = step_begin(splitter);
    for (guint i = 0; i < call->arguments->len; i++) {
        const Argument *argument = &g_array_index(call->arguments, Argument, i);
        if (argument->kind != ARGUMENT_SOURCE)
            step_add(&step, argument->word, argument->language);
        else if (call->links)
            step_add(&step, *objects++, "none");
    }
    return step_run(splitter, &step, call->output);
}

/*
 * Dumps and split debug information are named after the object, so it gets the name that the
 * compilers use for those: app-main.o. No file is replaced.
 */
static char *make_object(const char *result, const char *source, const Scratch *spare, guint number)
{
    g_autofree char *name = g_path_get_basename(source), *stem = without_suffix(name);
    g_autofree char *usual = g_strdup_printf("%s-%s.o", result, stem);
    g_autofree char *numbered = g_strdup_printf("%s-%s-%u.o", result, stem, number);
    const char *names[] = {usual, numbered};
    for (size_t i = 0; i < G_N_ELEMENTS(names) && !g_str_has_prefix(result, "/dev/"); i++) {
        AUTO_FD int fd = open(names[i], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0)
            return g_strdup(names[i]);
    }
    return g_strdup_printf("%s/%s-%u.o", spare, stem, number);
}

static void remove_object(void *path)
{
    unlink(path);
    g_free(path);
}

int compiler_run_apart(const CompilerCall *call, Compiler compiler, CallRunner run, void *context)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Scratch) spare = scratch_new(&error);
    if (!spare) {
        log_line("%s", error->message);
        return EXIT_FAILURE;
    }
    Splitter splitter = {call, compiler, run, context, spare};
    g_autoptr(GPtrArray) objects = g_ptr_array_new_with_free_func(remove_object);
    int status = EXIT_SUCCESS;
    for (guint i = 0; i < call->arguments->len; i++) {
        const Argument *source = &g_array_index(call->arguments, Argument, i);
        if (source->kind != ARGUMENT_SOURCE)
            continue;
        char *object =
            call->links ? make_object(compiler_call_result(call), source->word, spare, i) : NULL;
        if (object)
            g_ptr_array_add(objects, object);
        int own = compile(&splitter, source, object);
        status = status ?: own;
    }
    return status ?: finish(&splitter, (char **)objects->pdata);
}
