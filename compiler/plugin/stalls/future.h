/* Computes the address that a load will have some rounds of a loop, or some calls, from now. */
#pragma once

#include "compiler/plugin/stalls/speculation.h"

typedef enum {
    /* Arrays are read ahead within the page that the round reads now. Any loop will do. */
    AHEAD_IN_PAGE,
    /* Only what a later round is sure to read is read ahead, so loads may follow from loads. */
    AHEAD_IN_BOUNDS,
    /* As the first, for a pointer whose stride only the profile knows. It needs no loop. */
    AHEAD_BY_STRIDE,
} AheadMethod;

/*
 * One value in the future. It is computed at the end of `block`, the first that has all its inputs.
 * What does not move from round to round is simply today's value.
 */
struct Future {
    tree value;        /* null if it cannot be had */
    basic_block block; /* null for a constant */
    bool moves;        /* it depends on a counter or on a stride */
    bool is_exact;     /* it is the value of a round that will come, and not only a guess */
};

class Foresight
{
  public:
    /* Unless it `emits`, it only finds out what can be done, and changes no statement. */
    Foresight(AheadMethod its_method, class loop *its_loop, unsigned its_distance, gimple *load,
              bool it_emits);

    Future of(tree expression);

    const char *obstacle = nullptr;      /* the first that it met */
    std::vector<gimple *> chained_loads; /* on the way, whose own addresses come from loads */

  private:
    Future fail(const char *reason);
    Future today(tree name);
    Future of_name(tree name);
    Future of_operation(tree_code code, tree type, const std::vector<tree> &operands,
                        basic_block block);
    Future of_phi(gphi *phi);
    Future of_counter(gphi *phi);
    Future of_load(gimple *load);
    Future of_call(gcall *call);
    Future in_page(gimple *load, HOST_WIDE_INT step);
    Future in_table(gimple *load, Future address);
    bool is_certain(gimple *statement, Future operands);
    Future join(Future first, Future second);
    tree within_bounds(CodeBuilder *code);

    AheadMethod method;
    class loop *loop; /* with AHEAD_BY_STRIDE, the one that stands for the whole function */
    unsigned distance;
    location_t location;
    bool emits;
    std::map<tree, Future> known;
    edge exit = nullptr;          /* whose bound makes the loads certain */
    tree rounds_left = NULL_TREE; /* a counter, once it is needed */
};

/* In bytes for each round, if the reference moves by a constant; else 0. */
HOST_WIDE_INT step_of(class loop *loop, gimple *load);
