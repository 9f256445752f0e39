/*
 * The steps must leave the files that the whole command would have left. Most side files are named
 * after the object, so each object gets the name that the compiler would have used for that
 * purpose.
 */
#include "compiler/cc/split.h"

#include <fcntl.h>
#include <libiberty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/output.h"
#include "base/scratch.h"

typedef struct {
    const CompilerCall *call;
    Compiler compiler;
    CallRunner run;
    void *context;
    const Scratch *spare;
    GString *database; /* what the steps have written for -MJ */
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
    g_autofree char *entries = g_strconcat(splitter->spare, "/entries.json", NULL), *text = NULL;
    if (splitter->call->database)
        g_strv_builder_add_many(step->words, "-MJ", entries, NULL);
    g_auto(GStrv) words = g_strv_builder_end(step->words);
    g_strv_builder_unref(step->words);
    if (splitter->call->has_response_file)
        move_to_response_file(words + splitter->call->program_size, splitter->spare);
    g_autoptr(CompilerCall) call = compiler_call_new(words);
    int status = splitter->run(call, true, splitter->context);
    if (g_file_get_contents(entries, &text, NULL, NULL) && unlink(entries) == 0)
        g_string_append(splitter->database, text);
    return status;
}

static char *without_suffix(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? g_strndup(path, dot - path) : g_strdup(path);
}

/* The rule for make must not name our object. A later -MF of the user's wins. */
static void name_dependencies(Step *step, const Splitter *splitter, const char *stem)
{
    const CompilerCall *call = splitter->call;
    if (!compiler_call_has(call, "-MD") && !compiler_call_has(call, "-MMD"))
        return;
    g_autofree char *result = call->output ? without_suffix(call->output) : NULL;
    g_autofree char *object = g_strconcat(stem, ".o", NULL);
    if (result || splitter->compiler.family == COMPILER_CLANG)
        words_add(step->words, "-MF%s.d", result ?: stem);
    if (!compiler_call_has(call, "-MT") && !compiler_call_has(call, "-MQ"))
        g_strv_builder_add_many(step->words, "-MQ", call->output ?: object, NULL);
}

static int compile(const Splitter *splitter, const Argument *source, const char *stem,
                   const char *object)
{
    Step step = step_begin(splitter);
    if (object)
        name_dependencies(&step, splitter, stem);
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

/* GCC and newer Clangs begin the names of side files with "app-". Clang's -save-temps does not. */
static char *object_prefix(const Splitter *splitter)
{
    const CompilerCall *call = splitter->call;
    const char *result = compiler_call_result(call);
    g_autofree char *folder = g_path_get_dirname(result), *name = g_path_get_basename(result);
    if (call->save_temps && splitter->compiler.family == COMPILER_CLANG)
        return strcmp(call->save_temps, "obj") == 0 ? g_strconcat(folder, "/", NULL) : g_strdup("");
    const char *prefix = g_strcmp0(call->save_temps, "cwd") == 0 ? name : result;
    size_t length = strlen(prefix) - (strcmp(name, "a.out") == 0 ? strlen(".out") : 0);
    return g_strdup_printf("%.*s-", (int)length, prefix);
}

/* Only -save-temps may replace a file, and even that not the object of another source. */
static char *make_object(const Splitter *splitter, GPtrArray *objects, const char *stem)
{
    g_autofree char *prefix = object_prefix(splitter);
    g_autofree char *usual = g_strdup_printf("%s%s.o", prefix, stem);
    g_autofree char *numbered = g_strdup_printf("%s%s-%u.o", prefix, stem, objects->len);
    if (splitter->call->save_temps && !g_str_has_prefix(prefix, "/dev/") &&
        !g_ptr_array_find_with_equal_func(objects, usual, g_str_equal, NULL))
        return g_steal_pointer(&usual);
    for (const char *const *name = WORDS(usual, numbered);
         *name && !g_str_has_prefix(prefix, "/dev/"); name++) {
        AUTO_FD int fd = open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0)
            return g_strdup(*name);
    }
    return g_strdup_printf("%s/%s-%u.o", splitter->spare, stem, objects->len);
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
    g_autoptr(GString) database = g_string_new(NULL);
    Splitter splitter = {call, compiler, run, context, spare, database};
    g_autoptr(GPtrArray) objects =
        g_ptr_array_new_with_free_func(call->save_temps ? g_free : remove_object);
    int status = EXIT_SUCCESS;
    for (guint i = 0; i < call->arguments->len; i++) {
        const Argument *source = &g_array_index(call->arguments, Argument, i);
        if (source->kind != ARGUMENT_SOURCE)
            continue;
        g_autofree char *name = g_path_get_basename(source->word), *stem = without_suffix(name);
        char *object = call->links ? make_object(&splitter, objects, stem) : NULL;
        if (object)
            g_ptr_array_add(objects, object);
        int own = compile(&splitter, source, stem, object);
        status = status ?: own;
    }
    status = status ?: finish(&splitter, (char **)objects->pdata);
    g_autoptr(GBytes) entries = g_bytes_new(database->str, database->len);
    if (database->len > 0 && !output_write(call->database, entries, NULL, &error)) {
        log_line("%s", error->message);
        return EXIT_FAILURE;
    }
    return status;
}
