/* What the parts of the archive reader share: read.c reads graphs, and inputs.c their inputs. */
#pragma once

#include "formats/archive.h"
#include "graph/builder.h"

/* The code of torch.strided in the archive schema. */
enum { STRIDED_LAYOUT = 7 };

/* symshape.export puts this before the name of each size, because Inductor tells a size by its first letter. */
#define EXPORTED_PREFIX "s_"

typedef struct {
    Trap trap;
    Arena scratch;
    Archive *archive;
    Program *program;
    bool reads_records;
    const char *entry;   /* models/model.json */
    const char *place;   /* the part of it that is being read */
    GPtrArray *tables;   /* kept here so that a failure frees them */
    GHashTable *modules; /* path -> index; NULL unless they are asked for */
} Model;

G_NORETURN void model_fail(Model *model, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A table from strings that lives as long as the reading does. */
GHashTable *model_new_table(Model *model);

/* These raise if the value is missing or of another kind. */
Json *model_member(Model *model, const Json *object, const char *key, JsonKind kind);
Json *model_variant(Model *model, const Json *json);
gint64 model_integer(Model *model, const Json *json);
DType model_dtype(Model *model, const Json *json);
Device model_device(Model *model, const Json *json);

/* The name of the value that an argument refers to; NULL if it is a literal. */
const char *model_value_name(Model *model, const Json *argument);

/* Describes each input of the top graph. Those that are literals are left for the caller to fill in. */
Input *model_read_inputs(Model *model, const Json *root);

/* If all the inputs' symbols have EXPORTED_PREFIX, they lose it. Nothing may be read by name afterwards. */
void model_restore_names(Model *model);

/* Gives the nodes of a graph that has just been built what its JSON records of them. */
void model_read_records(Model *model, const Json *graph, Node *nodes, int n_nodes, bool with_inputs);
