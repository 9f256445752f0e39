/* A Valgrind tool that reports every transfer of control. It is a program of its own. */
#include <pub_tool_basics.h>

#include <pub_tool_libcbase.h>
#include <pub_tool_libcfile.h>
#include <pub_tool_libcprint.h>
#include <pub_tool_libcproc.h>
#include <pub_tool_machine.h>
#include <pub_tool_options.h>
#include <pub_tool_threadstate.h>
#include <pub_tool_tooliface.h>
#include <pub_tool_vki.h>
#include <pub_tool_vkiscnums.h>

#include "collector/exact/core.h"
#include "collector/exact/originals.h"
#include "collector/exact/sender.h"
#include "collector/exact/x86/branch.h"

static const HChar *folder = "";
static ThreadId running_thread = VG_INVALID_THREADID;

typedef struct {
    Addr address;
    UInt length;
    TransferKind kind;
} Instruction;

/* Has the block report that `target` follows the instruction, if `guard` holds or is NULL. */
static void add_report(IRSB *block, const Instruction *branch, IRExpr *target, IRExpr *guard)
{
    TransferKind kind = branch->kind;
    if (kind == NOT_A_BRANCH)
        return;
    if (kind == TRANSFER_TAKEN && target->tag == Iex_Const &&
        target->Iex.Const.con->Ico.U64 == branch->address + branch->length)
        kind = TRANSFER_NOT_TAKEN;
    IRExpr *head = mkIRExpr_HWord(event_head(kind, branch->address, branch->length));
    IRDirty *call = unsafeIRDirty_0_N(0, "sender_add", VG_(fnptr_to_fnentry)(sender_add),
                                      mkIRExprVec_2(head, target));
    if (guard)
        call->guard = guard;
    addStmtToIRSB(block, IRStmt_Dirty(call));
}

static bool is_ordinary(IRJumpKind jump)
{
    return jump == Ijk_Boring || jump == Ijk_Call || jump == Ijk_Ret;
}

static IRSB *hide(IRSB *original, Addr address)
{
    IRSB *block = deepCopyIRSBExceptStmts(original);
    IRDirty *call = unsafeIRDirty_0_N(0, "sender_hide", VG_(fnptr_to_fnentry)(sender_hide),
                                      mkIRExprVec_1(mkIRExpr_HWord(address)));
    for (Int i = 0; i < original->stmts_used; i++) {
        IRStmt *statement = original->stmts[i];
        addStmtToIRSB(block, statement);
        /* What comes before may find that the code has changed, and leave the block. */
        if (statement->tag == Ist_IMark && statement->Ist.IMark.addr == address)
            addStmtToIRSB(block, IRStmt_Dirty(call));
    }
    return block;
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *original, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *host, IRType guest_word,
                        IRType host_word)
{
    Addr first = extents->base[0];
    if (originals_are_replaced_at(first) ||
        (extents->len[0] && originals_are_replaced_at(first + extents->len[0] - 1)))
        return hide(original, first);
    IRSB *block = deepCopyIRSBExceptStmts(original);
    Instruction current = {.kind = NOT_A_BRANCH};
    for (Int i = 0; i < original->stmts_used; i++) {
        IRStmt *statement = original->stmts[i];
        if (statement->tag == Ist_IMark) {
            Addr address = statement->Ist.IMark.addr;
            UInt length = statement->Ist.IMark.len;
            add_report(block, &current, mkIRExpr_HWord(address), NULL);
            current = (Instruction){address, length, branch_kind((const UChar *)address, length)};
        } else if (statement->tag == Ist_Exit && is_ordinary(statement->Ist.Exit.jk)) {
            add_report(block, &current, IRExpr_Const(statement->Ist.Exit.dst),
                       statement->Ist.Exit.guard);
        }
        addStmtToIRSB(block, statement);
    }
    if (is_ordinary(block->jumpkind))
        add_report(block, &current, block->next, NULL);
    return block;
}

static void switch_to(ThreadId thread)
{
    if (thread != running_thread)
        sender_add(event_head(EVENT_THREAD_RUNS, 0, 0), thread);
    running_thread = thread;
}

static void on_thread_runs(ThreadId thread, ULong blocks_done)
{
    switch_to(thread);
}

static void on_thread_ends(ThreadId thread)
{
    sender_add(event_head(EVENT_THREAD_ENDS, 0, 0), thread);
    running_thread = VG_INVALID_THREADID;
}

static void report_context(ThreadId thread, ToolEventKind kind)
{
    switch_to(thread);
    sender_add(event_head(kind, VG_(get_IP)(thread), 0), VG_(get_SP)(thread));
}

static void on_signal(ThreadId thread, Int number, Bool alternate_stack)
{
    report_context(thread, EVENT_INTERRUPTED);
}

static void on_signal_return(ThreadId thread, Int number)
{
    report_context(thread, EVENT_RESUMED);
}

static void on_protect(Addr start, SizeT size, Bool readable, Bool writable, Bool executable)
{
    if (executable)
        sender_describe(start, size);
}

static void on_map(Addr start, SizeT size, Bool readable, Bool writable, Bool executable,
                   ULong debug_info)
{
    on_protect(start, size, readable, writable, executable);
}

static void on_remap(Addr from, Addr to, SizeT size)
{
    sender_describe(to, size);
}

static void on_forked(ThreadId thread)
{
    sender_connect(folder);
    running_thread = VG_INVALID_THREADID;
    switch_to(thread);
}

static Counter obstacle_in(const HChar *program)
{
    struct vg_stat status;
    if (sr_isError(VG_(stat)(program, &status)) || !VKI_S_ISREG(status.mode))
        return COUNTER_COUNT; /* the exec will fail by itself */
    Int fd = VG_(fd_open)(program, VKI_O_RDONLY, 0);
    HChar start[PROGRAM_START_BYTES] = {0};
    if (fd >= 0) {
        VG_(read)(fd, start, sizeof start);
        VG_(close)(fd);
    }
    SysRes capabilities =
        system_call(__NR_getxattr, (UWord)program, (UWord) "security.capability", 0);
    return obstacle_to_tracing(
        fd < 0 || status.mode & (VKI_S_ISUID | VKI_S_ISGID) || !sr_isError(capabilities), start);
}

/* The tool is out of reach once the recording has ended, or the process has become another user. */
static bool can_run_the_tool(void)
{
    HChar path[VKI_PATH_MAX];
    VG_(snprintf)(path, sizeof path, "%s/" EXACT_TOOL_FILE, folder);
    struct vg_stat status;
    return sender_is_connected() && !sr_isError(VG_(stat)(path, &status));
}

static void before_system_call(ThreadId thread, UInt number, UWord *arguments, UInt count)
{
    /* The call may fork, exec, block for good or kill the process. */
    sender_flush();
    if (number != __NR_execve && number != __NR_execveat)
        return;
    const HChar *program = (const HChar *)arguments[number == __NR_execveat];
    Counter obstacle = can_run_the_tool() ? obstacle_in(program) : COUNTER_LOST_UNTRACEABLE;
    VG_(clo_trace_children) = obstacle == COUNTER_COUNT;
    if (!VG_(clo_trace_children)) {
        sender_add(event_head(EVENT_UNTRACED, 0, 0), obstacle);
        sender_flush();
    }
}

static void after_system_call(ThreadId thread, UInt number, UWord *arguments, UInt count,
                              SysRes result)
{
}

static Bool take_option(const HChar *argument)
{
    return VG_STR_CLO(argument, EXACT_FOLDER_OPTION, folder);
}

static void print_usage(void)
{
    VG_(printf)("    " EXACT_FOLDER_OPTION "=FOLDER  where the recorder listens\n");
}

/* Valgrind's copy of standard error would keep a pipe open after the program has closed it. */
static void divert_messages(void)
{
    HChar path[VKI_PATH_MAX];
    VG_(snprintf)(path, sizeof path, "%s/" EXACT_LOG_FILE, folder);
    Int fd = VG_(fd_open)(path, VKI_O_WRONLY | VKI_O_APPEND | VKI_O_CREAT, 0600);
    if (VG_(log_output_sink).fd > 2)
        VG_(close)(VG_(log_output_sink).fd);
    VG_(log_output_sink).fd = fd < 0 ? -1 : VG_(safe_fd)(fd);
}

static void start(void)
{
    divert_messages();
    /* Both would merge or copy branches before we see them. */
    VG_(clo_vex_control).guest_chase = False;
    VG_(clo_vex_control).iropt_unroll_thresh = 0;
    sender_connect(folder);
}

static void finish(Int status)
{
    sender_flush();
}

/*
 * The linker puts this in place of the core's reader of debug information. We need none, reading
 * it takes most of the start-up, and Valgrind gives up on some of what clang and mold write.
 */
ULong __wrap_vgPlain_di_notify_mmap(Addr address, Bool allow_own_files, Int fd);
ULong __wrap_vgPlain_di_notify_mmap(Addr address, Bool allow_own_files, Int fd)
{
    return 0;
}

static void describe_tool(void)
{
    VG_(details_name)(EXACT_TOOL_NAME);
    VG_(details_description)("every transfer of control");
    VG_(details_copyright_author)("Part of pathprof.");
    VG_(details_bug_reports_to)("the pathprof project");
    VG_(basic_tool_funcs)(start, instrument, finish);
    VG_(needs_command_line_options)(take_option, print_usage, print_usage);
    VG_(needs_syscall_wrapper)(before_system_call, after_system_call);
    VG_(track_start_client_code)(on_thread_runs);
    VG_(track_pre_thread_ll_exit)(on_thread_ends);
    VG_(track_pre_deliver_signal)(on_signal);
    VG_(track_post_deliver_signal)(on_signal_return);
    VG_(track_new_mem_mmap)(on_map);
    VG_(track_change_mem_mprotect)(on_protect);
    VG_(track_copy_mem_remap)(on_remap);
    VG_(atfork)(NULL, NULL, on_forked);
}

VG_DETERMINE_INTERFACE_VERSION(describe_tool)
