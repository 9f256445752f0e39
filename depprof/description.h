/*
 * What the compiler plugin writes into a program about its loops and sites. A description is lines
 * of fields with tabs between them; a file is "HASH\tPATH". Depths count the loops of a function
 * from 1, outermost first.
 */
#pragma once

/* Stands for an operand that OpenMP has no way to write. */
#define NO_OPERAND "?"

typedef enum {
    SITE_FIELD_LINE,
    SITE_FIELD_COLUMN,
    SITE_FIELD_READ_LINE, /* differs for an update */
    SITE_FIELD_READ_COLUMN,
    SITE_FIELD_NAME,
    SITE_FIELD_SCOPE,   /* the name is not declared outside the loops up to this depth */
    SITE_FIELD_REACH,   /* beyond this depth, the loops reach it through a pointer */
    SITE_FIELD_VARIES,  /* the deepest loop in which its address changes */
    SITE_FIELD_ELEMENT, /* an operand for the item alone, or "" if that is the whole variable */
    SITE_FIELD_WHOLE,   /* an operand for the variable, or "" if its name is one */
    SITE_FIELD_STEP,
    SITE_FIELD_SERIAL, /* tells it from others at the same place */
    SITE_FIELDS
} SiteField;

/* A loop's first line. */
typedef enum {
    LOOP_FIELD_LINE,
    LOOP_FIELD_COLUMN,
    LOOP_FIELD_FUNCTION,
    LOOP_FIELD_HAZARDS,
    LOOP_FIELD_OBSTACLES,
    LOOP_FIELD_CALLS,
    LOOP_FIELD_IMPLIED, /* the compiler made it, as for Fortran's array syntax */
    LOOP_FIELDS
} LoopField;

/* Each further line is about a variable that the compiler has understood by itself. */
typedef enum {
    FACT_FIELD_NAME,
    FACT_FIELD_USES,
    FACT_FIELD_OPERATORS,
    FACT_FIELD_OPERAND,
    /* A dependence of every iteration, carried if the uses say so. Its line is 0 if it has none. */
    FACT_FIELD_KIND,
    FACT_FIELD_SOURCE_LINE,
    FACT_FIELD_SOURCE_COLUMN,
    FACT_FIELD_SINK_LINE,
    FACT_FIELD_SINK_COLUMN,
    FACT_FIELDS
} FactField;

/* A source's listing has a line for each instance of a loop, an empty line, and then the file. */
typedef enum {
    INSTANCE_FIELD_LINE,
    INSTANCE_FIELD_COLUMN,
    INSTANCE_FIELD_FUNCTION,
    INSTANCE_FIELDS
} InstanceField;
