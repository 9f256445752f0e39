#include "collector/import/script_task.h"

#include <string.h>

/* These two leave *text NULL once anything has not matched. */
static void expect(const char **text, const char *word)
{
    if (*text)
        *text += strspn(*text, " \t");
    *text = *text && g_str_has_prefix(*text, word) ? *text + strlen(word) : NULL;
}

static uint64_t number_after(const char **text, const char *word, unsigned base)
{
    expect(text, word);
    char *end = NULL;
    uint64_t number = *text ? g_ascii_strtoull(*text, &end, base) : 0;
    *text = end == *text ? NULL : end;
    return number;
}

/*
 * Where a kernel leaks the flag for a build id, perf prints a minor device number and an inode as
 * one. Its length is then the major number: 7 for loop devices, 8 for sd and 9 for md.
 */
static bool is_leaked_device(const char *hex, size_t length)
{
    return length / 2 >= 7 && length / 2 <= 9 && g_str_has_prefix(hex + 2, "000000");
}

/* PID/TID: [START(SIZE) @ OFFSET then <BUILD ID>, DEVICE INODE GENERATION or nothing]: r-xp PATH */
static bool parse_mapping(const char *text, PerfEvent *event)
{
    MappingEvent *mapping = &event->mapping;
    event->pid = number_after(&text, "", 10);
    event->tid = number_after(&text, "/", 10);
    expect(&text, ":");
    mapping->start = number_after(&text, "[", 16);
    mapping->size = number_after(&text, "(", 16);
    expect(&text, ")");
    mapping->offset = number_after(&text, "@", 16);
    const char *id = text;
    expect(&id, "<");
    size_t length =
        id ? MIN(strspn(id, "0123456789abcdefABCDEF"), sizeof mapping->build_id - 1) : 0;
    if (is_leaked_device(id, length))
        length = 0;
    for (size_t i = 0; i < length; i++)
        mapping->build_id[i] = g_ascii_tolower(id[i]);
    if (!id && text && (id = strchr(text, ':'))) {
        number_after(&id, ":", 16);
        mapping->inode = number_after(&id, "", 10);
    }

    text = text ? strchr(text, ']') : NULL;
    expect(&text, "]:");
    expect(&text, "");
    if (!text)
        return false;
    /* The oldest versions print no protection, and only mappings of code. */
    size_t protection = strspn(text, "rwxps-");
    if (text[protection] && !g_ascii_isspace(text[protection]))
        protection = 0;
    if (protection == 0 || memchr(text, 'x', protection))
        event->kind = EVENT_MAPPING;
    text += protection;
    mapping->path = text + strspn(text, " \t");
    return true;
}

/* NAME:PID/TID */
static void parse_command(const char *text, PerfEvent *event)
{
    bool is_exec = g_str_has_prefix(text, " exec:");
    text = strrchr(text, ':');
    event->pid = number_after(&text, ":", 10);
    event->tid = number_after(&text, "/", 10);
    event->kind = text && is_exec ? EVENT_EXEC : EVENT_NOTHING;
}

/* (PID:TID):(PARENT PID:PARENT TID) */
static void parse_relation(const char *text, PerfEventKind kind, PerfEvent *event)
{
    event->pid = number_after(&text, "(", 10);
    event->tid = number_after(&text, ":", 10);
    event->parent_pid = number_after(&text, "):(", 10);
    if (text && event->pid == event->tid && (kind == EVENT_EXIT || event->pid != event->parent_pid))
        event->kind = kind;
}

static bool skip(const char **text, const char *word)
{
    bool is_there = g_str_has_prefix(*text, word);
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

bool script_task_parse(const char *text, PerfEvent *event)
{
    memset(event, 0, sizeof *event);
    event->pid = event->tid = ANY_PID;
    skip(&text, TASK_PREFIX);
    if (skip(&text, "MMAP2") || skip(&text, "MMAP"))
        return parse_mapping(text, event);
    if (skip(&text, "COMM")) {
        parse_command(text, event);
    } else if (skip(&text, "FORK")) {
        parse_relation(text, EVENT_FORK, event);
    } else if (skip(&text, "EXIT")) {
        parse_relation(text, EVENT_EXIT, event);
    } else if (skip(&text, "LOST ")) {
        event->kind = EVENT_LOSS;
        event->lost = number_after(&text, "lost", 10);
    }
    return true;
}
