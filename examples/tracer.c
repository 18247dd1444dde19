/* A tiny tracing compiler. It runs a model on fake tensors to record a program, folds the program's size
 * arithmetic, prints and saves it, and then runs it on its own memory at another size.
 *
 *     cc tracer.c $(pkg-config --cflags --libs symshape) -o tracer
 *     ./tracer traced.py
 */
#include <symshape/symshape.h>

#include <stdio.h>
#include <stdlib.h>

static SymshapeContext *context;

/* A call that is given a failed one's NULL fails too and keeps the error, so few calls need this. */
static void check(int has_worked)
{
    const char *message;

    if (!has_worked) {
        symshape_error(context, &message);
        fprintf(stderr, "error: %s\n", message);
        exit(1);
    }
}

static SymshapeValue *parse(const char *expression)
{
    return symshape_parse(context, expression);
}

static SymshapeValue *apply(const char *name, SymshapeValue *a, SymshapeValue *b)
{
    SymshapeValue *args[] = {a, b};

    return symshape_apply(context, name, args, NULL, 2);
}

/* Pads the rows to a multiple of 8, which it works out in a tensor, and pools them if they are long. */
static SymshapeValue *model(SymshapeValue *x)
{
    SymshapeValue *length = symshape_item(context, symshape_get(context, x, "sizes"), 1);
    SymshapeValue *held = symshape_apply(context, "torch.tensor", &length, NULL, 1);
    SymshapeValue *missing = apply("aten.remainder", apply("aten.mul", held, parse("-1")), parse("8"));
    SymshapeValue *pads[] = {parse("0"), symshape_to_int(context, missing)};

    x = apply("aten.constant_pad_nd", x, symshape_list(context, pads, 2));
    if (symshape_choose(context, apply("operator.gt", length, parse("8"))) == SYMSHAPE_TRUE)
        x = apply("aten.avg_pool1d", x, parse("[4]"));
    return x;
}

static SymshapeProgram *record(void)
{
    const int64_t example = 37;

    check(symshape_symbol(context, "n", 1, INT64_MAX, &example) != NULL);

    SymshapeValue *like = symshape_tensor(context, "float32", "cpu", parse("[1, n]"), parse("None"));

    return symshape_program_recorded(context, model(symshape_input(context, "x", like)));
}

static void print(SymshapeProgram *program)
{
    for (const SymshapeNode *node = symshape_program_nodes(program); node; node = node->next) {
        printf("%s = %s(", node->name, node->target);
        for (size_t i = 0; i < node->count; i++)
            printf("%s%s", i ? ", " : "", symshape_print(context, node->args[i]));
        printf(")%s%s\n", *node->annotation ? "  # " : "", node->annotation);
    }
}

static void run(SymshapeProgram *program)
{
    float elements[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    int64_t sizes[] = {1, 10};
    const SymshapeTensor x = {elements, 1,     0,    2, 2,    32,
                              1,        sizes, NULL, 0, NULL, NULL}; /* float32, on the CPU */
    const SymshapeTensor *inputs[] = {&x};
    SymshapeTensor *y;

    check(symshape_program_call(program, inputs, 1, &y, 1) == SYMSHAPE_OK);
    printf("at n = 10 it gives");
    for (int64_t i = 0; i < y->sizes[1]; i++)
        printf(" %g", ((const float *)y->data)[i * y->strides[1]]);
    printf("\n");
    y->deleter(y);
}

int main(int argc, char **argv)
{
    context = symshape_recorder_new();

    SymshapeProgram *program = record();

    check(symshape_program_fold(program, NULL, NULL) == SYMSHAPE_OK);
    print(program);
    if (argc > 1)
        check(symshape_program_save(program, argv[1]) == SYMSHAPE_OK);
    run(program);
    symshape_program_free(program);
    symshape_context_free(context);
    return 0;
}
