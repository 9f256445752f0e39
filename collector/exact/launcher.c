#include "collector/exact/launcher.h"

#include <fcntl.h>
#include <stdio.h>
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
        "exact_tool_start: .incbin \"" EXACT_TOOL "\"\n"
        "exact_tool_end:\n"
        ".popsection");
extern const char exact_tool_start[], exact_tool_end[];

enum {
    MAX_RELAYED_LINES = 30,
};

static bool write_tool(const Launcher *launcher, GError **error)
{
    g_autofree char *path = g_build_filename(launcher->folder, EXACT_TOOL_FILE, NULL);
    size_t size = (uintptr_t)exact_tool_end - (uintptr_t)exact_tool_start;
    if (!g_file_set_contents_full(path, exact_tool_start, size, G_FILE_SET_CONTENTS_NONE, 0700,
                                  error))
        return false;
    if (access(path, X_OK) == 0)
        return true;
    fail(error, "programs cannot run from %s", g_get_tmp_dir());
    return error_add_remedy(error, "set TMPDIR to a folder where they can");
}

static bool start_listening(Launcher *launcher, GError **error)
{
    g_autofree char *path = g_build_filename(launcher->folder, EXACT_SOCKET_FILE, NULL);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path) {
        fail(error, "%s is too long a name to hold a socket", g_get_tmp_dir());
        return error_add_remedy(error, "set TMPDIR to a shorter one");
    }
    launcher->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (launcher->socket < 0 || bind(launcher->socket, &address, sizeof address) != 0 ||
        listen(launcher->socket, SOMAXCONN) != 0)
        return fail_errno(error, errno, "cannot listen at %s", path);
    return true;
}

bool launcher_init(Launcher *launcher, GError **error)
{
    *launcher = (Launcher){.socket = -1};
    if (access(VALGRIND, X_OK) != 0) {
        fail(error, "the exact source needs " VALGRIND);
        return error_add_remedy(error, "install the valgrind package");
    }
    launcher->folder = scratch_new(error);
    return launcher->folder && write_tool(launcher, error) && start_listening(launcher, error);
}

void launcher_clear(Launcher *launcher)
{
    fd_clear(&launcher->socket);
    scratch_free(launcher->folder);
}

void launcher_relay_messages(const Launcher *launcher)
{
    g_autofree char *path = g_build_filename(launcher->folder, EXACT_LOG_FILE, NULL);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char line[512];
    for (int i = 0; i < MAX_RELAYED_LINES && fgets(line, sizeof line, file); i++)
        log_line("valgrind: %s", g_strchomp(line));
    fclose(file);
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
