/*
 * json-c parses every value of up to PIECE_BYTES. This file only finds where a longer one ends, and
 * steps over the commas and colons in it. A long list is an empty array in the tree, whose user
 * data is the place of its text.
 */
#include "base/json/parser.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"

enum {
    PIECE_BYTES = 16 << 10,
    FIRST_READ_BYTES = 64 << 10,
    /* The most memory that json-c needs for a byte of a list of empty objects, and of a string. */
    TREE_FACTOR = 320,
    STRING_FACTOR = 4,
};

struct JsonText {
    GBytes *bytes;
    const char *start, *end;
    json_tokener *tokener;
    json_object *root;
    size_t spare_bytes; /* of memory that was there to be had, less what may have been used since */
};

typedef struct {
    JsonText *text;
    const char *at;
    bool defers_lists;
    int depth;
    GError *error;
} Parser;

static bool reject(Parser *parser, enum json_tokener_error problem)
{
    if (parser->error)
        return false;
    if (parser->at >= parser->text->end)
        return fail(&parser->error, "it is cut short");
    size_t line = 1;
    for (const char *at = parser->text->start; at < parser->at; at++)
        line += *at == '\n';
    return fail(&parser->error, "it is not JSON in UTF-8 (line %zu: %s)", line,
                json_tokener_error_desc(problem));
}

/* Past the string, comment or other character at `at`. json-c allows comments and single quotes. */
static const char *skip_token(const char *at, const char *end)
{
    char first = *at++;
    if (first == '"' || first == '\'') {
        while (at < end && *at != first)
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        return at + (at < end);
    }
    if (first != '/' || at == end || (*at != '/' && *at != '*'))
        return at;
    const char *close = *at++ == '/' ? "\n" : "*/";
    const char *found = memmem(at, end - at, close, strlen(close));
    return found ? found + strlen(close) : end;
}

/* Past the bracket that closes the one at `at`, or NULL if there is none before `end`. */
static const char *skip_brackets(const char *at, const char *end)
{
    for (size_t depth = 0; at < end; at = skip_token(at, end)) {
        depth += *at == '[' || *at == '{';
        if ((*at == ']' || *at == '}') && --depth == 0)
            return at + 1;
    }
    return NULL;
}

/* The next character that is not space or a comment, or 0 at the end. */
static char peek(Parser *parser)
{
    const char *end = parser->text->end;
    for (const char *next; parser->at < end; parser->at = next) {
        char first = *parser->at;
        next = first == '/' ? skip_token(parser->at, end) : parser->at + 1;
        if (!g_ascii_isspace(first) && next == parser->at + 1)
            return first;
    }
    return 0;
}

static bool take(Parser *parser, char wanted)
{
    bool found = peek(parser) == wanted;
    parser->at += found;
    return found;
}

/* Before 0.17, json-c calls a lack of memory a syntax error, or shortens a string in silence. */
static void ensure_memory(JsonText *text, size_t bytes)
{
    if (bytes > text->spare_bytes) {
        text->spare_bytes = MAX(bytes, (size_t)PIECE_BYTES * TREE_FACTOR);
        void *room = g_try_malloc(text->spare_bytes);
        if (!room)
            exit_out_of_memory();
        g_free(room);
    }
    text->spare_bytes -= bytes;
}

static json_object *parse_piece(Parser *parser, size_t memory)
{
    JsonText *text = parser->text;
    ensure_memory(text, memory);
    json_tokener_reset(text->tokener);
    int rest = (int)(text->end - parser->at);
    json_object *value = json_tokener_parse_ex(text->tokener, parser->at, rest);
    enum json_tokener_error problem = json_tokener_get_error(text->tokener);
    parser->at += MIN(json_tokener_get_parse_end(text->tokener), (size_t)rest);
    if (problem != json_tokener_success)
        reject(parser, problem);
    return value;
}

/* Steps over the opening bracket or a comma. False after the closing bracket. */
static bool has_next(Parser *parser, bool is_first, char close)
{
    if (parser->error)
        return false;
    parser->at += is_first;
    bool is_separated = is_first || take(parser, ',');
    return !take(parser, close) &&
           (is_separated ||
            reject(parser, close == ']' ? json_tokener_error_parse_array
                                        : json_tokener_error_parse_object_value_sep));
}

static json_object *parse_value(Parser *parser);

static json_object *parse_members(Parser *parser)
{
    json_object *object = json_object_new_object();
    for (bool is_first = true; has_next(parser, is_first, '}'); is_first = false) {
        if (peek(parser) != '"' && peek(parser) != '\'')
            reject(parser, json_tokener_error_parse_object_key_name);
        json_object *key = parse_value(parser);
        if (!take(parser, ':'))
            reject(parser, json_tokener_error_parse_object_key_sep);
        json_object *value = parse_value(parser);
        if (parser->error)
            json_object_put(value);
        else if (json_object_object_add(object, json_object_get_string(key), value) != 0)
            exit_out_of_memory();
        json_object_put(key);
    }
    return object;
}

static json_object *parse_items(Parser *parser)
{
    json_object *list = json_object_new_array();
    const char *after = parser->defers_lists ? skip_brackets(parser->at, parser->text->end) : NULL;
    if (after) {
        json_object_set_userdata(list, (void *)parser->at, NULL);
        parser->at = after;
        return list;
    }
    /* A list that is never closed is parsed only to find its mistake. */
    for (size_t i = 0; has_next(parser, i == 0, ']'); i++)
        if (json_object_array_put_idx(list, parser->defers_lists ? 0 : i, parse_value(parser)) != 0)
            exit_out_of_memory();
    return list;
}

static json_object *parse_value(Parser *parser)
{
    char first = peek(parser);
    const char *start = parser->at, *end = parser->text->end;
    if (start == end || parser->depth > MAX_JSON_DEPTH)
        reject(parser, json_tokener_error_depth);
    if (parser->error)
        return NULL;
    if (first != '[' && first != '{')
        return parse_piece(parser, TREE_FACTOR + STRING_FACTOR * (skip_token(start, end) - start));
    const char *after = skip_brackets(start, start + MIN(end - start, PIECE_BYTES));
    if (after)
        return parse_piece(parser, TREE_FACTOR * (after - start));
    ensure_memory(parser->text, PIECE_BYTES);
    parser->depth++;
    json_object *value = first == '[' ? parse_items(parser) : parse_members(parser);
    parser->depth--;
    return value;
}

static bool finish(Parser *parser, GError **error)
{
    if (parser->error)
        g_propagate_error(error, parser->error);
    return !parser->error;
}

JsonText *json_text_new(GBytes *bytes, GError **error)
{
    size_t size = 0, mark = strlen(BYTE_ORDER_MARK);
    const char *data = g_bytes_get_data(bytes, &size) ?: "";
    mark = size >= mark && memcmp(data, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    g_autoptr(JsonText) text = g_new(JsonText, 1);
    *text = (JsonText){g_bytes_ref(bytes), data + mark, data + size,
                       .tokener = json_tokener_new_ex(MAX_JSON_DEPTH)};
    if (!text->tokener)
        exit_out_of_memory();
    /* In its strict mode, json-c 0.18 refuses every letter beyond ASCII. */
    json_tokener_set_flags(text->tokener, JSON_TOKENER_VALIDATE_UTF8);

    Parser parser = {text, text->start, .defers_lists = true};
    if (size == mark)
        fail(&parser.error, "it is empty");
    text->root = parse_value(&parser);
    peek(&parser);
    if (!parser.error &&
        (parser.at != text->end || !json_object_is_type(text->root, json_type_object)))
        fail(&parser.error, "it is not one JSON object");
    return finish(&parser, error) ? g_steal_pointer(&text) : NULL;
}

void json_text_free(JsonText *text)
{
    if (!text)
        return;
    json_object_put(text->root);
    json_tokener_free(text->tokener);
    g_bytes_unref(text->bytes);
    g_free(text);
}

json_object *json_text_root(const JsonText *text)
{
    return text->root;
}

bool json_text_next(JsonText *text, json_object *list, size_t index, const char **cursor,
                    json_object **item, GError **error)
{
    const char *deferred = json_object_get_userdata(list);
    if (!deferred) {
        *item = json_object_array_get_idx(list, index);
        return index < json_object_array_length(list);
    }
    Parser parser = {text, *cursor ?: deferred, .defers_lists = true};
    bool found = has_next(&parser, !*cursor, ']');
    *item = found ? parse_value(&parser) : NULL;
    json_object_array_put_idx(list, 0, *item);
    *cursor = parser.at;
    return finish(&parser, error) && found;
}

json_object *json_text_tree(JsonText *text, json_object *value, GError **error)
{
    Parser parser = {text, value == text->root ? text->start : json_object_get_userdata(value),
                     .defers_lists = false};
    json_object *tree = parser.at ? parse_value(&parser) : json_object_get(value);
    if (finish(&parser, error))
        return tree;
    json_object_put(tree);
    return NULL;
}

static GBytes *too_large(const char *path, GError **error)
{
    fail(error, "%s is larger than 1 GiB, the limit for a JSON file; is it the right file?", path);
    return NULL;
}

GBytes *json_file_read(const char *path, GError **error)
{
    AUTO_FD int fd =
        strcmp(path, "-") == 0 ? fcntl(0, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status = {0};
    ssize_t count = fd < 0 || fstat(fd, &status) != 0 ? -1 : 1;
    if (status.st_size > MAX_JSON_BYTES)
        return too_large(path, error);
    size_t size = 0, room = MAX(status.st_size + 1, FIRST_READ_BYTES);
    g_autofree char *data = g_malloc(room);
    while (count > 0 && size <= MAX_JSON_BYTES) {
        if (size == room) {
            room = MIN(2 * room, MAX_JSON_BYTES + 1);
            data = g_realloc(data, room);
        }
        count = TEMP_FAILURE_RETRY(read(fd, data + size, MIN(room - size, FIRST_READ_BYTES)));
        size += MAX(count, 0);
        /* No JSON holds this byte, so the parser can refuse the file by what has been read. */
        if (count > 0 && memchr(data + size - count, 0, count))
            break;
    }
    if (count < 0) {
        fail_errno(error, errno, "cannot read %s", path);
        return NULL;
    }
    return size > MAX_JSON_BYTES ? too_large(path, error)
                                 : g_bytes_new_take(g_steal_pointer(&data), size);
}
