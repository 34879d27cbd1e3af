// Runs a plan.
#include "net/plan.h"

void few_plan_select(few_plan *plan, const few_inputs *inputs, const size_t *rows, size_t batch) {
    plan->context.batch = batch;
    plan->context.samples = inputs;
    plan->context.rows = rows;
}

void few_plan_gather(const few_plan *plan, float *x) {
    const few_pass_context *c = &plan->context;
    few_device *device = c->pool.device;
    if (!c->samples->form.sparse) {
        FEW_DO(device, gather, c->samples, c->rows, c->batch, x);
    } else if (x) {
        FEW_DO(device, axpby, c->batch * c->samples->form.shape.channels, 0, NULL, 0, x);
        FEW_DO(device, scatter, c->samples, c->rows, c->batch, x);
    }
}

void few_plan_prepare(few_plan *plan) {
    for (size_t i = 1; i < plan->net->layer_count; i++) {
        const few_layer *layer = &plan->net->layers[i];
        if (layer->type->prepare) layer->type->prepare(layer, &plan->stages[i].pass);
    }
}

static void forward_slice(const few_plan *plan, size_t first) {
    const few_layer *layers = plan->net->layers;
    for (size_t i = 1; i <= plan->front; i++) {
        few_pass pass = plan->stages[i].pass;
        for (size_t k = 0; k < layers[i].input_count; k++)
            if (pass.x[k].x == plan->input) pass.x[k].x += first * few_volume(layers[0].out);
        if (i == plan->front) pass.y += first * few_volume(layers[i].out);
        if (plan->stages[i].runs_forward) layers[i].type->forward(&layers[i], &pass);
    }
}

void few_plan_forward(few_plan *plan) {
    const size_t batch = plan->context.batch;
    for (size_t first = 0; plan->front && first < batch; first += plan->slice) {
        plan->context.batch = few_min(plan->slice, batch - first);
        forward_slice(plan, first);
    }
    plan->context.batch = batch;
    for (size_t i = 0; i < plan->net->layer_count; i++) {
        const few_layer *layer = &plan->net->layers[i];
        const few_stage *stage = &plan->stages[i];
        const few_pass *pass = &stage->pass;
        if (stage->runs_forward && i > plan->front) layer->type->forward(layer, pass);
        if (stage->extra)
            FEW_RUN(pass, axpby, few_output_size(layer, pass), 0, NULL, 0, stage->extra);
    }
}

static void take_back(const few_plan *plan, size_t index, bool probing) {
    const few_layer *layer = &plan->net->layers[index];
    const few_stage *stage = &plan->stages[index];
    few_pass pass = stage->pass;
    if (!probing && pass.dx[0].dx == plan->input_gradient && layer->parameters[FEW_WEIGHTS].rank)
        pass.dx[0].dx = NULL; // Only a probe wants it.
    if (stage->runs_backward) {
        if (stage->extra && !probing)
            FEW_RUN(&pass, axpby, few_output_size(layer, &pass), 1, stage->extra, 1,
                    stage->gradient);
        layer->type->backward(layer, &pass);
    }
    for (size_t k = 0; k < layer->input_count; k++)
        if (stage->joins[k])
            FEW_RUN(&pass, axpby, plan->context.batch * few_volume(layer->in), 1, pass.dx[k].dx, 1,
                    stage->joins[k]);
}

void few_plan_backward(few_plan *plan) {
    for (size_t i = plan->net->layer_count - 1; i > 0; i--) take_back(plan, i, false);
}

void few_plan_probe(few_plan *plan) {
    float *gradients = plan->context.gradients;
    plan->context.gradients = NULL;
    for (size_t i = plan->net->layer_count - 1; i > 0; i--) take_back(plan, i, true);
    plan->context.gradients = gradients;
}

void few_plan_tangent(few_plan *plan) {
    for (size_t i = 1; i < plan->net->layer_count; i++) {
        const few_layer *layer = &plan->net->layers[i];
        if (plan->stages[i].runs_forward) layer->type->tangent(layer, &plan->stages[i].pass);
    }
}
