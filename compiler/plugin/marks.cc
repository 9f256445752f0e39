/*
 * `cc --mark`. A mark says where one of GCC's basic blocks ended up in the machine code. It gives
 * the next build what instrumentation would, a count for each block, without adding an instruction.
 *
 * Marks are placed at the point of the pipeline where the next build will apply the counts. Both
 * builds have then run the same early passes, so both number the same blocks alike, and a checksum
 * proves it.
 *
 * Each block gets a debug statement. GCC takes these along as it inlines, copies and moves code,
 * and it guarantees that they never change the code. A copied block so has a mark in each copy. But
 * GCC may also drop one, so nothing relies on a mark being there: see mark_routing.c.
 *
 * Just before the assembly is written, each statement that is left becomes a label and a record in
 * a section of its own, which binary/marks/block_mark.h describes. The line table gets no row for
 * it. The section also gets each function's signature, by which a later version is matched with it.
 */
#include "compiler/plugin/signature.h"

/* clang-format off */
#include <rtl.h>
#include <memmodel.h>
#include <emit-rtl.h>
#include <output.h>
#include <langhooks.h>
/* clang-format on */

#include "base/gcc/add_pass.h"

/* A statement has only a location to hold data in. Line 0 is never written to the line table. */
#define MARK_FILE_PREFIX "<pathprof>"

enum {
    FIRST_LABEL_NUMBER = 1 << 30, /* above those of GCC's own debug labels */
    MAX_LANES = 64,
};

static gimple *new_mark(FunctionKey key, BlockMarkKind kind, uint32_t number)
{
    char *name = xasprintf(MARK_FILE_PREFIX "%u %#" PRIx64 "; .long %u; .short %d",
                           unit_of(current_function_decl), key, number, kind);
    location_t location = linemap_add(line_table, LC_ENTER, 0, name, 0)->start_location;
    linemap_add(line_table, LC_LEAVE, 0, nullptr, 0);
    /* Inlining drops a mark that has no scope. */
    return gimple_build_debug_begin_stmt(DECL_INITIAL(current_function_decl), location);
}

/*
 * As a statement of assembly outside all functions, which link-time optimization carries along. An
 * inline function is in many files, and a label keeps that from repeating it. Those without a
 * branch are most of them, and have nothing to match.
 */
static void write_signature(const BlockNumbering &numbering)
{
    if (is_in_many_files(current_function_decl) && numbering.blocks.length() <= EXIT_NUMBER + 2)
        return;
    std::string text;
    char line[128];
    auto add = [&](const char *format, auto... values) {
        text.append(line, snprintf(line, sizeof line, format, values...));
    };
    for (const char *format :
         {".ifndef .Lpathprof%" PRIx64 "_%x\n", ".set .Lpathprof%" PRIx64 "_%x,0\n"})
        add(format, numbering.key, unit_of(current_function_decl));
    text += ".pushsection " BLOCK_MARK_SECTION ",\"\",@progbits\n";
    const char *record = ".long %u,%u,%u,%u,%u,%u\n";
    add(record, 0, 0, 0, 0, SIGNATURE_LAYOUT, BLOCK_MARK_FUNCTION);
    if (unit_of(current_function_decl))
        add(record, 0, 0, 0, 0, unit_of(current_function_decl), BLOCK_MARK_UNIT);
    for (const MarkCount &each : signature_of(numbering))
        add(record, each.to, each.block, (uint32_t)each.function, key_name_hash(each.function),
            each.from, each.kind - SIGNATURE_NAMES + BLOCK_MARK_SIGNATURE);
    text += ".popsection\n.endif";
    symtab->finalize_toplevel_asm(build_string(text.size() + 1, text.c_str()));
}

static void insert_marks()
{
    if (!cfun->debug_nonbind_markers || ptr_mode != DImode)
        return;
    BlockNumbering numbering;
    write_signature(numbering);
    /* Link-time optimization renames functions, but keeps this. */
    cgraph_node::get(current_function_decl)->profile_id = (int)key_name_hash(numbering.key);
    for (uint32_t number = EXIT_NUMBER + 1; number < numbering.blocks.length(); number++) {
        basic_block block = numbering.blocks[number];
        bool is_last = EDGE_COUNT(block->succs) == 0 ||
                       (single_succ_p(block) && single_succ(block)->index == EXIT_BLOCK);
        BlockMarkKind kind = is_last ? BLOCK_MARK_LAST_BLOCK : BLOCK_MARK_BLOCK;
        gimple_stmt_iterator start = gsi_after_labels(block);
        gsi_insert_before(&start, new_mark(numbering.key, kind, number), GSI_SAME_STMT);
    }
    for (uint32_t number = 0; number < numbering.indirect_calls.length(); number++) {
        gimple_stmt_iterator call = gsi_for_stmt(numbering.indirect_calls[number]);
        gsi_insert_before(&call, new_mark(numbering.key, BLOCK_MARK_CALL, number), GSI_SAME_STMT);
    }
}

/* A build with counts need not be profiled again, so it is no mistake if that cannot be marked. */
static void explain_missing_marks()
{
    if (optimize && !debug_nonbind_markers_p && !flag_compare_debug && !plugin_option("counts"))
        fnotice(stderr,
                "pathprof: %s gets no marks, and so counts by line at best; leave out "
                "-g0, -g1, -gno-statement-frontiers and -fselective-scheduling\n",
                main_input_filename);
}

/*
 * The text that new_mark() stored: the unit, and then the middle of the record in assembly. Null if
 * the location is not that of a mark.
 */
static const char *record_at(location_t location)
{
    const char *file = LOCATION_FILE(location);
    return file && startswith(file, MARK_FILE_PREFIX) ? file + strlen(MARK_FILE_PREFIX) : nullptr;
}

/* Of each loop by its number, ahead of vectorization; 0 if it has no bound. */
static auto_vec<double> most_rounds_before;

static double most_rounds(const class loop *loop)
{
    if (!loop->any_upper_bound || !wi::fits_uhwi_p(loop->nb_iterations_upper_bound))
        return 0;
    return (double)loop->nb_iterations_upper_bound.to_uhwi() + 1;
}

static void note_rounds()
{
    most_rounds_before.truncate(0);
    most_rounds_before.safe_grow_cleared(number_of_loops(cfun));
    for (const class loop *loop : loops_list(cfun, LI_ONLY_INNERMOST))
        most_rounds_before[loop->num] = most_rounds(loop);
}

/*
 * A round of a vectorized loop does the work of several, so it passes its marks as many times. Only
 * the fall in the loop's bound tells how many that is.
 */
static void repeat_vectorized_marks()
{
    for (const class loop *loop : loops_list(cfun, LI_ONLY_INNERMOST)) {
        if ((unsigned)loop->num >= most_rounds_before.length() || most_rounds(loop) == 0)
            continue;
        double lanes = MIN(most_rounds_before[loop->num] / most_rounds(loop), MAX_LANES);
        auto_vec<gimple *> marks;
        for (auto at = gsi_start_bb(loop->header); !gsi_end_p(at); gsi_next(&at))
            if (gimple_debug_begin_stmt_p(gsi_stmt(at)) && record_at(gimple_location(gsi_stmt(at))))
                marks.safe_push(gsi_stmt(at));
        gimple_stmt_iterator start = gsi_after_labels(loop->header);
        for (int lane = 1; lane < __builtin_lround(lanes); lane++)
            for (gimple *mark : marks)
                gsi_insert_before(&start, distinct_copy(mark, lane), GSI_SAME_STMT);
    }
}

/* An empty asm statement, or a barrier for the scheduler, is an instruction of no bytes. */
static bool has_bytes(rtx_insn *insn)
{
    return active_insn_p(insn) && (JUMP_TABLE_DATA_P(insn) || get_attr_min_length(insn) > 0);
}

static bool stands_before_label(rtx_insn *insn)
{
    while (insn && !LABEL_P(insn) && !has_bytes(insn))
        insn = NEXT_INSN(insn);
    return insn && LABEL_P(insn);
}

static int depth_of(location_t location)
{
    int depth = 1;
    tree scope = LOCATION_BLOCK(location);
    for (; scope && TREE_CODE(scope) == BLOCK; scope = BLOCK_SUPERCONTEXT(scope))
        depth += inlined_function_outer_scope_p(scope);
    return scope == current_function_decl && depth <= UINT8_MAX ? depth : 0;
}

/* In the function's group, so that the linker drops the marks with the copy that they describe. */
static void open_table()
{
    tree group = DECL_COMDAT_GROUP(current_function_decl);
    if (group)
        fprintf(asm_out_file, "\t.pushsection " BLOCK_MARK_SECTION ",\"G\",@progbits,%s,comdat\n",
                IDENTIFIER_POINTER(TREE_CODE(group) == IDENTIFIER_NODE ? group : DECL_NAME(group)));
    else
        fputs("\t.pushsection " BLOCK_MARK_SECTION ",\"\",@progbits\n", asm_out_file);
    uint32_t name_hash = cgraph_node::get(current_function_decl)->profile_id;
    fprintf(asm_out_file, "\t.quad .LFB%d, %#" PRIx64 "; .long %d; .short %d, 0\n",
            current_function_funcdef_no, function_key(name_hash, GCCPLUGIN_VERSION_MAJOR),
            BLOCK_MARK_LAYOUT, BLOCK_MARK_FUNCTION);
}

static void write_marks()
{
    static int next_label = FIRST_LABEL_NUMBER;
    bool opened = false;
    unsigned long last_unit = 0;
    for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
        bool is_statement = NOTE_P(insn) && NOTE_KIND(insn) == NOTE_INSN_BEGIN_STMT;
        const char *record = is_statement ? record_at(NOTE_MARKER_LOCATION(insn)) : nullptr;
        if (!record)
            continue;
        if (!opened)
            open_table();
        opened = true;
        char *middle = nullptr;
        unsigned long unit = strtoul(record, &middle, 10);
        if (unit != last_unit)
            fprintf(asm_out_file, "\t.quad 0, 0; .long %lu; .short %d, 0\n", unit, BLOCK_MARK_UNIT);
        last_unit = unit;
        fprintf(asm_out_file, "\t.quad .LDL%d,%s; .byte %d, %d\n", next_label, middle,
                stands_before_label(insn), depth_of(NOTE_MARKER_LOCATION(insn)));
        NOTE_KIND(insn) = NOTE_INSN_DELETED_DEBUG_LABEL;
        NOTE_DELETED_LABEL_NAME(insn) = nullptr;
        CODE_LABEL_NUMBER(insn) = next_label++;
    }
    if (opened)
        fputs("\t.popsection\n", asm_out_file);
}

void install_marks()
{
    if (!plugin_option("mark"))
        return;
    /* Otherwise Fortran keeps no such statements, and neither do the clones that a link makes. */
    lang_hooks.emits_begin_stmt = true;
    add_pass_over_functions("pathprof-marks", insert_marks, "afdo", PASS_POS_INSERT_BEFORE,
                            explain_missing_marks);
    /* The vectorizer must follow if-conversion at once. */
    add_pass<gimple_opt_pass>(GIMPLE_PASS, note_rounds, "ifcvt", PASS_POS_INSERT_BEFORE);
    add_pass<gimple_opt_pass>(GIMPLE_PASS, repeat_vectorized_marks, "vect", PASS_POS_INSERT_AFTER);
    add_pass<rtl_opt_pass>(RTL_PASS, write_marks, "shorten", PASS_POS_INSERT_BEFORE);
}
