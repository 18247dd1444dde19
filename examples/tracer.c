/* A tiny tracing compiler. It runs a model on fake tensors, prints each call as a line of its graph, and ends
 * with the conditions under which that graph is right.
 *
 *     cc tracer.c $(pkg-config --cflags --libs symshape) -o tracer
 */
#include <symshape/symshape.h>

#include <stdio.h>
#include <stdlib.h>

static SymshapeContext *context;

static SymshapeValue *checked(SymshapeValue *value)
{
    const char *message;

    if (!value) {
        symshape_error(context, &message);
        fprintf(stderr, "error: %s\n", message);
        exit(1);
    }
    return value;
}

static SymshapeValue *parse(const char *expression)
{
    return checked(symshape_parse(context, expression));
}

static SymshapeValue *apply(const char *name, SymshapeValue *a, SymshapeValue *b)
{
    SymshapeValue *args[] = {a, b};

    return checked(symshape_apply(context, name, args, NULL, b ? 2 : 1));
}

/* A call that the compiled program has to make. The others only compute sizes. */
static SymshapeValue *emit(const char *name, SymshapeValue *a, SymshapeValue *b)
{
    SymshapeValue *result = apply(name, a, b);

    printf("%s(%s, %s) -> %s\n", name, symshape_print(context, a), symshape_print(context, b),
           symshape_print(context, result));
    return result;
}

/* Pads the rows to a multiple of 8, which it works out in a tensor, and pools them if they are long. */
static SymshapeValue *model(SymshapeValue *x, SymshapeValue *weight)
{
    SymshapeValue *length = symshape_item(context, symshape_get(context, x, "sizes"), 1);
    SymshapeValue *missing =
        apply("aten.remainder", apply("aten.neg", apply("torch.tensor", length, NULL), NULL), parse("8"));
    SymshapeValue *pads[] = {parse("0"), symshape_to_int(context, missing)};

    x = emit("aten.constant_pad_nd", x, symshape_list(context, pads, 2));
    if (symshape_choose(context, apply("operator.gt", length, parse("16"))) == SYMSHAPE_TRUE)
        x = emit("aten.avg_pool1d", x, parse("[2]"));
    return emit("aten.mm", weight, x);
}

static void print_conditions(const char *word, SymshapeConditionKind kind)
{
    SymshapeValue *conditions = symshape_conditions(context, kind);

    for (size_t i = 0; i < symshape_length(conditions); i++)
        printf("%s %s\n", word, symshape_print(context, symshape_item(context, conditions, i)));
}

int main(void)
{
    const int64_t rows = 3, length = 37;

    context = symshape_context_new();
    checked(symshape_symbol(context, "rows", 1, INT64_MAX, &rows));
    checked(symshape_symbol(context, "n", 1, INT64_MAX, &length));
    model(symshape_tensor(context, "float32", "cuda:0", parse("[rows, n]"), parse("None")),
          symshape_tensor(context, "float32", "cuda:0", parse("[10, 3]"), parse("None")));
    print_conditions("requires", SYMSHAPE_REQUIRED);
    print_conditions("assumes", SYMSHAPE_ASSUMED);
    symshape_context_free(context);
    return 0;
}
