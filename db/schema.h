/* Private to db/: the tables, and the marks that say whose file it is. See docs/database.md. */
#pragma once

#include "db/sql.h"

enum {
    APPLICATION_ID = 0x50505246, /* "PPRF" */
    SCHEMA_VERSION = 2,
};

/* What turns the format before into this one. Both lists end with NULL. */
typedef struct {
    const char *const *scripts;
    /* Those of earlier formats that the scripts write or alter. */
    const char *const *changed_tables;
} SchemaStep;

/* From 1 to SCHEMA_VERSION. */
const SchemaStep *schema_step(int64_t format);

int64_t schema_version(Store *store);

/* Records an error unless these are the marks of a database that this program can use. */
bool schema_accept(Store *store, int64_t application_id, int64_t version);

/* The same for the marks that the open transaction sees. */
bool schema_check(Store *store);
