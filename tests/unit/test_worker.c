/* The sandbox and its channel, through real workers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/worker/channel.h"

#define PATIENCE_MS 30000

enum {
    ECHO,
    TELL_PID,
    TRY_FORBIDDEN_CALLS,
    COPY_WITHIN_FILE,
    SPIN,
    DIE,
};

static void note_unless_refused(GString *allowed, const char *name, long result)
{
    if (result != -1 || errno != EPERM)
        g_string_append_printf(allowed, "%s ", name);
}

/* Each call is harmless if it gets through. */
static GVariant *try_forbidden_calls(pid_t parent)
{
    GString *allowed = g_string_new(NULL);
    char *nothing[] = {"", NULL};
    note_unless_refused(allowed, "open", open("/dev/null", O_RDONLY));
    note_unless_refused(allowed, "unlink", unlink(""));
    note_unless_refused(allowed, "socket", socket(AF_UNIX, SOCK_STREAM, 0));
    note_unless_refused(allowed, "exec", execve("", nothing, nothing + 1));
    note_unless_refused(allowed, "clone", syscall(SYS_clone3, NULL, 0));
    note_unless_refused(allowed, "ptrace", ptrace(PTRACE_CONT, getpid(), NULL, NULL));
    note_unless_refused(allowed, "kill", kill(parent, 0));
    note_unless_refused(allowed, "tgkill", tgkill(parent, parent, 0));
    note_unless_refused(allowed, "setown", fcntl(STDIN_FILENO, F_SETOWN, 0));
    note_unless_refused(allowed, "prctl", prctl(PR_GET_DUMPABLE));
    note_unless_refused(allowed, "code",
                        (long)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return g_variant_new_take_string(g_string_free(allowed, FALSE));
}

static void serve(Channel *channel)
{
    for (;;) {
        g_auto(Message) request = MESSAGE_INIT;
        if (!channel_receive(channel, &request, NULL))
            return;
        g_autoptr(GVariant) body =
            message_body(&request, request.kind == TRY_FORBIDDEN_CALLS ? "i" : "ay");
        GVariant *reply = body;
        if (request.kind == TELL_PID)
            reply = g_variant_new_int32(getpid());
        if (request.kind == TRY_FORBIDDEN_CALLS)
            reply = try_forbidden_calls(g_variant_get_int32(body));
        if (request.kind == COPY_WITHIN_FILE) {
            char *shared = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, request.fd, 0);
            if (shared == MAP_FAILED || pread(request.fd, shared + 4, 4, 0) != 4)
                return;
        }
        if (request.kind == DIE)
            return;
        channel_send(channel, request.kind, reply, -1, NULL);
        while (request.kind == SPIN)
            g_get_monotonic_time();
    }
}

static GVariant *ask(Worker *worker, uint32_t kind, GVariant *body, int fd, const char *type)
{
    g_auto(Message) reply = MESSAGE_INIT;
    assert_non_null(worker);
    assert_true(channel_send(worker_channel(worker), kind, body, fd, NULL));
    assert_true(channel_receive(worker_channel(worker), &reply, NULL));
    assert_int_equal(reply.kind, kind);
    return message_body(&reply, type);
}

static pid_t pid_of(Worker *worker)
{
    g_autoptr(GVariant) pid = ask(worker, TELL_PID, NULL, -1, "i");
    return g_variant_get_int32(pid);
}

static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    return text;
}

static void large_messages_arrive_whole(void **state G_GNUC_UNUSED)
{
    g_autoptr(Worker) worker = worker_start("test", PATIENCE_MS, NULL);
    const size_t sizes[] = {0, 1, 30 << 20, 5};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autofree uint8_t *bytes = g_malloc0(sizes[i] + 1);
        for (size_t at = 0; at < sizes[i]; at += 997)
            bytes[at] = at + 1;
        GVariant *sent = g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, sizes[i], 1);
        g_autoptr(GVariant) echo = ask(worker, ECHO, sent, -1, "ay");
        assert_int_equal(g_variant_get_size(echo), sizes[i]);
        assert_true(sizes[i] == 0 || memcmp(g_variant_get_data(echo), bytes, sizes[i]) == 0);
    }
}

static void passed_files_can_be_read_and_mapped(void **state G_GNUC_UNUSED)
{
    g_autoptr(Worker) worker = worker_start("test", PATIENCE_MS, NULL);
    AUTO_FD int fd = memfd_create("shared", 0);
    assert_int_equal(write(fd, "abcd....", 8), 8);
    g_variant_unref(ask(worker, COPY_WITHIN_FILE, NULL, fd, "i"));
    char text[9] = "";
    assert_int_equal(pread(fd, text, 8, 0), 8);
    assert_string_equal(text, "abcdabcd");
}

static void forbidden_calls_are_refused(void **state G_GNUC_UNUSED)
{
    g_autoptr(Worker) worker = worker_start("test", PATIENCE_MS, NULL);
    g_autoptr(GVariant) allowed =
        ask(worker, TRY_FORBIDDEN_CALLS, g_variant_new_int32(getpid()), -1, "s");
    assert_string_equal(g_variant_get_string(allowed, NULL), "");

    g_autoptr(GVariant) outside = try_forbidden_calls(getpid());
    assert_true(g_str_has_prefix(g_variant_get_string(outside, NULL), "open unlink socket exec "));
}

static void *start_with_signals_blocked(void *data G_GNUC_UNUSED)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return worker_start("test", PATIENCE_MS, NULL);
}

static void the_kernel_shows_it_confined(void **state G_GNUC_UNUSED)
{
    g_autoptr(Worker) worker = g_thread_join(g_thread_new(NULL, start_with_signals_blocked, NULL));
    pid_t pid = pid_of(worker);
    assert_int_equal(getsid(pid), pid);
    g_autofree char *status = read_proc(pid, "status");
    const char *lines[] = {"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000",
                           "SigBlk:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"};
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        assert_non_null(strstr(status, lines[i]));
}

static void roots_worker_keeps_nothing_of_roots(void **state G_GNUC_UNUSED)
{
    if (geteuid() != 0) {
        print_message("it needs root\n");
        skip();
    }
    AUTO_FD int inheritable = fcntl(STDOUT_FILENO, F_DUPFD, 40);
    g_autoptr(Worker) worker = worker_start("test", PATIENCE_MS, NULL);
    pid_t pid = pid_of(worker);
    g_autofree char *status = read_proc(pid, "status");
    assert_non_null(strstr(status, "Uid:\t65534\t65534\t65534\t65534\nGid:\t65534\t65534\t65534"));
    assert_true(g_regex_match_simple("Groups:\\s*\n", status, 0, 0));
    g_autofree char *environment = read_proc(pid, "environ");
    assert_string_equal(environment, "");
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(descriptors));)
        assert_in_range(strtol(name, NULL, 10), 0, 3);
}

static void death_and_silence_are_errors(void **state G_GNUC_UNUSED)
{
    g_auto(Message) reply = MESSAGE_INIT;
    g_autoptr(GError) error = NULL;
    g_autoptr(Worker) worker = worker_start("test", PATIENCE_MS, NULL);
    assert_true(channel_send(worker_channel(worker), DIE, NULL, -1, NULL));
    assert_false(channel_receive(worker_channel(worker), &reply, &error));
    assert_int_equal(error->code, EPIPE);
    assert_false(channel_send(worker_channel(worker), ECHO, NULL, -1, NULL));
    g_clear_error(&error);

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    g_autoptr(Channel) channel = channel_new(ends[0], 20);
    assert_false(channel_receive(channel, &reply, &error));
    assert_int_equal(error->code, ETIMEDOUT);
    close(ends[1]);
}

static void an_oversized_message_is_refused(void **state G_GNUC_UNUSED)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    g_autoptr(Channel) channel = channel_new(ends[0], PATIENCE_MS);
    uint32_t header[] = {ECHO, MAX_MESSAGE_BYTES + 1};
    assert_int_equal(write(ends[1], header, sizeof header), sizeof header);
    g_auto(Message) reply = MESSAGE_INIT;
    g_autoptr(GError) error = NULL;
    assert_false(channel_receive(channel, &reply, &error));
    assert_int_equal(error->code, EMSGSIZE);
    close(ends[1]);
}

static void a_busy_worker_ends_with_its_parent(void **state G_GNUC_UNUSED)
{
    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    pid_t parent = fork();
    if (parent == 0) {
        ask(worker_start("test", PATIENCE_MS, NULL), SPIN, NULL, -1, "i");
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    assert_int_equal(waitpid(parent, &status, 0), parent);
    assert_int_equal(status, 0);
    assert_true(wait(&status) > 0);
    assert_int_equal(status, W_EXITCODE(EXIT_FAILURE, 0));
}

static void an_ordinary_user_gets_the_same_sandbox(void **state)
{
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        if (geteuid() == 0)
            assert_true(setgroups(0, NULL) == 0 && setgid(4321) == 0 && setuid(4321) == 0);
        forbidden_calls_are_refused(state);
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], WORKER_ARGUMENT) == 0)
        worker_main(serve);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_messages_arrive_whole),
        cmocka_unit_test(passed_files_can_be_read_and_mapped),
        cmocka_unit_test(forbidden_calls_are_refused),
        cmocka_unit_test(the_kernel_shows_it_confined),
        cmocka_unit_test(roots_worker_keeps_nothing_of_roots),
        cmocka_unit_test(death_and_silence_are_errors),
        cmocka_unit_test(an_oversized_message_is_refused),
        cmocka_unit_test(a_busy_worker_ends_with_its_parent),
        cmocka_unit_test(an_ordinary_user_gets_the_same_sandbox),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
