// The two ends of an ONNX graph: from the caller's inputs, and to the outputs.
#include <math.h>

#include "io/export/onnx_writer.h"

void few_onnx_declare_inputs(few_onnx_writer *w) {
    static const few_onnx_type depths[] = {
        [FEW_U8] = FEW_ONNX_UINT8, [FEW_U16] = FEW_ONNX_UINT16, [FEW_F32] = FEW_ONNX_FLOAT};
    const few_program_inputs *in = &w->program->inputs;
    const few_shape s = in->image;
    if (few_volume(s))
        few_onnx_input(&w->graph, "image", depths[in->depth],
                       FEW_INTS(s.height, s.width, s.channels));
    if (in->number_count)
        few_onnx_input(&w->graph, "numbers", FEW_ONNX_FLOAT, FEW_INTS(in->number_count));
    if (in->category_count)
        few_onnx_input(&w->graph, "categories", FEW_ONNX_STRING, FEW_INTS(in->category_count));
}

static const char *reverse(few_onnx_graph *g, const char *x, int64_t axis) {
    const char *back = few_onnx_integers(g, FEW_INTS(-1));
    const char *end = few_onnx_integers(g, FEW_INTS(INT32_MIN));
    return FEW_NODE(g, "Slice", x, back, end, few_onnx_integers(g, FEW_INTS(axis)), back);
}

static const char *image(few_onnx_writer *w, const few_step *step) {
    few_onnx_graph *g = &w->graph;
    const few_onnx_list dims = FEW_INTS(step->shape.channels, 1, 1);
    const char *x = few_onnx_cast(g, "image", FEW_ONNX_FLOAT);
    x = few_onnx_transpose(g, x, FEW_INTS(0, 3, 1, 2));
    x = FEW_NODE(g, "Mul", x, few_onnx_constant(w, step->in[0], dims));
    x = FEW_NODE(g, "Add", x, few_onnx_constant(w, step->in[1], dims));
    if (step->moves & FEW_MOVE_ACROSS) x = reverse(g, x, 3);
    if (step->moves & FEW_MOVE_DOWN) x = reverse(g, x, 2);
    return step->moves & FEW_MOVE_TRANSPOSE ? few_onnx_transpose(g, x, FEW_INTS(0, 1, 3, 2)) : x;
}

static const char *is_missing(few_onnx_graph *g) {
    const char *is_nan = FEW_NODE(g, "IsNaN", "numbers");
    return FEW_NODE(g, "Or", is_nan, FEW_NODE(g, "IsInf", "numbers"));
}

// In double, as in fewfit: a tree's branch can turn on the last bit of the result.
static const char *numbers(few_onnx_writer *w, const few_step *step) {
    few_onnx_graph *g = &w->graph;
    const few_onnx_list dims = FEW_INTS(step->shape.channels);
    const char *median = few_onnx_constant(w, step->in[2], dims);
    const char *z = FEW_NODE(g, "Where", is_missing(g), median, "numbers");
    z = few_onnx_cast(g, z, FEW_ONNX_DOUBLE);
    for (size_t k = 0; k < 2; k++)
        z = FEW_NODE(g, k ? "Mul" : "Sub", z,
                     few_onnx_cast(g, few_onnx_constant(w, step->in[k], dims), FEW_ONNX_DOUBLE));
    const char *x = FEW_NODE(g, "Mul", z, z);
    x = FEW_NODE(g, "Mul", x, few_onnx_double(g, 1 / (step->clip * step->clip)));
    x = FEW_NODE(g, "Add", x, few_onnx_double(g, 1));
    return few_onnx_cast(g, FEW_NODE(g, "Div", z, FEW_NODE(g, "Sqrt", x)), FEW_ONNX_FLOAT);
}

// True in each row at the place that its value names.
static const char *is_place(few_onnx_graph *g, const char *x, size_t width) {
    int64_t *places = few_onnx_array(g, width, sizeof *places);
    for (size_t i = 0; places && i < width; i++) places[i] = (int64_t)i;
    return FEW_NODE(g, "Equal", x, few_onnx_tensor(g, FEW_ONNX_INT64, FEW_INTS(width), places));
}

static const char *categories(few_onnx_writer *w, size_t width) {
    few_onnx_graph *g = &w->graph;
    const few_program_inputs *in = &w->program->inputs;
    const char **places = few_onnx_array(g, in->category_count, sizeof *places);
    int64_t *owners = few_onnx_array(g, width, sizeof *owners);
    if (!places || !owners) return "";
    for (size_t c = 0; c < in->category_count; c++) {
        const few_category_column *column = &in->categories[c];
        places[c] = few_onnx_look_up(g, few_onnx_pick(g, "categories", FEW_INTS(c)),
                                     column->spellings.names,
                                     (few_onnx_list){column->spellings.count, column->inputs});
        for (size_t k = 0; k < column->count; k++) owners[column->first + k] = (int64_t)c;
    }
    const char *x = few_onnx_node(g, "Concat", places, in->category_count);
    few_onnx_set_int(g, "axis", 1);
    x = few_onnx_pick(g, x, (few_onnx_list){width, owners});
    return few_onnx_cast(g, is_place(g, x, width), FEW_ONNX_FLOAT);
}

const char *few_onnx_read(few_onnx_writer *w, const few_step *step) {
    if (step->kind == FEW_STEP_IMAGE) return image(w, step);
    if (step->kind == FEW_STEP_NUMBERS) return numbers(w, step);
    if (step->kind == FEW_STEP_CATEGORIES) return categories(w, few_step_size(step));
    return few_onnx_cast(&w->graph, is_missing(&w->graph), FEW_ONNX_FLOAT);
}

// ---- Outputs

static const char *is_single(few_onnx_graph *g, const char *set) {
    const char *size = few_onnx_reduce(g, "ReduceL1", few_onnx_cast(g, set, FEW_ONNX_FLOAT));
    return FEW_NODE(g, "Equal", size, few_onnx_float(g, 1));
}

static const char *choose(few_onnx_graph *g, const char *condition, int64_t status,
                          const char *otherwise) {
    return FEW_NODE(g, "Where", condition, few_onnx_integers(g, FEW_INTS(status)), otherwise);
}

static const char *squeeze(few_onnx_graph *g, const char *x) {
    return FEW_NODE(g, "Squeeze", x, few_onnx_integers(g, FEW_INTS(1)));
}

// As few_rules_apply().
void few_onnx_decide(few_onnx_writer *w) {
    few_onnx_graph *g = &w->graph;
    const few_rules *rules = w->program->rules;
    const few_onnx_list classes = FEW_INTS(rules->classes);
    const char *probabilities = w->names[w->program->probabilities->index];
    const char *label = FEW_NODE(g, "ArgMax", probabilities);
    few_onnx_set_int(g, "axis", 1);
    const char *set = is_place(g, label, rules->classes);
    if (rules->least) {
        const char *least = few_onnx_tensor(g, FEW_ONNX_FLOAT, classes, rules->least);
        const char *likely = FEW_NODE(g, "GreaterOrEqual", probabilities, least);
        set = FEW_NODE(g, "Or", likely, FEW_NODE(g, "And", set, is_single(g, likely)));
    }
    const char *status = few_onnx_integers(g, FEW_INTS(FEW_UNSURE));
    status = choose(g, is_single(g, set), FEW_SURE, status);
    if (w->program->novelty) {
        const char *familiar = FEW_NODE(g, "LessOrEqual", w->names[w->program->novelty->index],
                                        few_onnx_float(g, rules->novelty));
        status = choose(g, FEW_NODE(g, "Not", familiar), FEW_UNFAMILIAR, status);
    }
    const char *overflows = FEW_NODE(g, "IsNaN", few_onnx_reduce(g, "ReduceL1", probabilities));
    status = choose(g, overflows, FEW_UNREADABLE, status);
    few_onnx_output(g, "probabilities", probabilities, FEW_ONNX_FLOAT, classes);
    few_onnx_output(g, "label", squeeze(g, label), FEW_ONNX_INT64, (few_onnx_list){0});
    few_onnx_output(g, "set", set, FEW_ONNX_BOOL, classes);
    few_onnx_output(g, "status", squeeze(g, status), FEW_ONNX_INT64, (few_onnx_list){0});
}
