#include "collector/exact/launcher.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/log.h"
#include "collector/exact/protocol.h"

/* Debian's `valgrind` is a script round this, which changes the program's environment. */
#define VALGRIND "/usr/bin/valgrind.bin"

/* Valgrind looks for tools only in its own folder, /usr/libexec/valgrind. */
#define FROM_VALGRIND_TO_ROOT "../../.."

__asm__(".pushsection .rodata\n"
        "exact_tool_start: .incbin \"" GENERATED "/exact-tool\"\n"
        "exact_tool_end:\n"
        ".popsection");
extern const char exact_tool_start[], exact_tool_end[];

enum {
    MAX_RELAYED_LINES = 30,
};

struct Launcher {
    char *folder, *tool_path, *socket_path, *log_path;
    int socket;
};

static bool make_folder(Launcher *launcher, GError **error)
{
    g_autofree char *folder = g_canonicalize_filename("pathprof-XXXXXX", g_get_tmp_dir());
    if (!mkdtemp(folder)) {
        fail_errno(error, errno, "cannot make a folder in %s (set TMPDIR to another)",
                   g_get_tmp_dir());
        return false;
    }
    launcher->tool_path = g_build_filename(folder, EXACT_TOOL_FILE, NULL);
    launcher->socket_path = g_build_filename(folder, EXACT_SOCKET_FILE, NULL);
    launcher->log_path = g_build_filename(folder, EXACT_LOG_FILE, NULL);
    launcher->folder = g_steal_pointer(&folder);
    return true;
}

static bool write_tool(const Launcher *launcher, GError **error)
{
    size_t size = (uintptr_t)exact_tool_end - (uintptr_t)exact_tool_start;
    if (!g_file_set_contents_full(launcher->tool_path, exact_tool_start, size,
                                  G_FILE_SET_CONTENTS_NONE, 0700, error))
        return false;
    if (access(launcher->tool_path, X_OK) != 0)
        return fail(error, "programs cannot run from %s; set TMPDIR to a folder where they can",
                    g_get_tmp_dir());
    return true;
}

static bool start_listening(Launcher *launcher, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, launcher->socket_path, sizeof address.sun_path) >=
        sizeof address.sun_path)
        return fail(error, "%s is too long a name to hold a socket; set TMPDIR to a shorter one",
                    g_get_tmp_dir());
    launcher->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (launcher->socket < 0 || bind(launcher->socket, &address, sizeof address) != 0 ||
        listen(launcher->socket, SOMAXCONN) != 0)
        return fail_errno(error, errno, "cannot listen at %s", launcher->socket_path);
    return true;
}

Launcher *launcher_new(GError **error)
{
    if (access(VALGRIND, X_OK) != 0) {
        fail(error, "the exact source needs " VALGRIND "; install the valgrind package");
        return NULL;
    }
    g_autoptr(Launcher) launcher = g_new0(Launcher, 1);
    launcher->socket = -1;
    if (!make_folder(launcher, error) || !write_tool(launcher, error) ||
        !start_listening(launcher, error))
        return NULL;
    return g_steal_pointer(&launcher);
}

void launcher_free(Launcher *launcher)
{
    if (!launcher)
        return;
    fd_clear(&launcher->socket);
    if (launcher->folder) {
        unlink(launcher->tool_path);
        unlink(launcher->socket_path);
        unlink(launcher->log_path);
        rmdir(launcher->folder);
    }
    g_free(launcher->folder);
    g_free(launcher->tool_path);
    g_free(launcher->socket_path);
    g_free(launcher->log_path);
    g_free(launcher);
}

void launcher_relay_messages(const Launcher *launcher)
{
    FILE *file = fopen(launcher->log_path, "re");
    if (!file)
        return;
    char line[512];
    for (int i = 0; i < MAX_RELAYED_LINES && fgets(line, sizeof line, file); i++)
        log_line("valgrind: %s", g_strchomp(line));
    fclose(file);
}

int launcher_socket(const Launcher *launcher)
{
    return launcher->socket;
}

Counter launcher_obstacle(const char *name)
{
    g_autofree char *path = g_find_program_in_path(name);
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return COUNTER_COUNT; /* the exec will fail by itself */
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    char start[PROGRAM_START_BYTES] = {0};
    bool is_hidden = status.st_mode & (S_ISUID | S_ISGID) || read(fd, start, sizeof start) < 0 ||
                     fgetxattr(fd, "security.capability", NULL, 0) >= 0;
    return obstacle_to_tracing(is_hidden, start);
}

char **launcher_command(const Launcher *launcher, char *const *command)
{
    g_autofree char *tool =
        g_strconcat("--tool=" FROM_VALGRIND_TO_ROOT, launcher->folder, "/" EXACT_TOOL_NAME, NULL);
    g_autofree char *folder = g_strconcat(EXACT_FOLDER_OPTION "=", launcher->folder, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, VALGRIND, tool, folder, "--command-line-only=yes", "--quiet",
                            "--vgdb=no", "--max-threads=2000", "--sigill-diagnostics=yes",
                            "--trace-children=yes", "--fair-sched=yes", "--run-libc-freeres=no",
                            "--run-cxx-freeres=no",
                            /* Programs that handle their own faults need exact registers. */
                            "--px-default=allregs-at-mem-access", "--", NULL);
    g_strv_builder_addv(words, (const char **)command);
    return g_strv_builder_end(words);
}
