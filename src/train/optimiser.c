#include "train/optimiser.h"

static const few_optimiser_type *const types[] = {
#define FEW_OPTIMISER(name) &few_optimiser_##name,
#include "train/optimisers.def"
#undef FEW_OPTIMISER
};

static const char names[] =
#define FEW_OPTIMISER(name) "|" #name
#include "train/optimisers.def"
    ;

enum { AUTO, COUPLED, DECOUPLED };

#define GROUP_DECAY(name, group, help)                                                             \
    FEW_NUMBER("weight-decay-" name, few_optimiser, group_decay[group], NULL, 0, 1e6, help)

static const few_option options[] = {
    FEW_CHOICE("optimiser", few_optimiser, kind, "sgd", names + 1, "The update rule"),
    FEW_NUMBER("momentum", few_optimiser, momentum, "0.9", 0, 0.9999, "For sgd, kfac and muon"),
    FEW_FLAG("nesterov", few_optimiser, nesterov, "false", "Use Nesterov's momentum"),
    FEW_NUMBER("weight-decay", few_optimiser, decay, "0", 0, 1e6, "For every parameter"),
    GROUP_DECAY("head", FEW_GROUP_HEAD, "Another value for the head's weights"),
    GROUP_DECAY("bias", FEW_GROUP_BIAS, "Another value for biases, the head's among them"),
    GROUP_DECAY("norm", FEW_GROUP_NORM, "Another value for the norms' gains and biases"),
    FEW_CHOICE("decay", few_optimiser, coupling, "auto", "auto|coupled|decoupled",
               "Add weight decay to the gradient, or apply it apart, as adamw does by default"),
    FEW_FLAG("freeze-head", few_optimiser, freezes_head, "false",
             "Leave the head's weights as they start"),
    {0}};

void few_optimiser_options(few_option_table *table) {
    few_option_table_add(table, "Optimiser", options);
    few_option_table_add(table, "Optimiser", few_whitening_options);
    for (size_t i = 0; i < FEW_COUNT(types); i++)
        few_option_table_add(table, "Optimiser", types[i]->options);
}

few_status few_optimiser_read(few_optimiser *o, const few_settings *settings, few_arena *arena,
                              few_error *err) {
    for (size_t g = 0; g < FEW_COUNT(o->group_decay); g++) o->group_decay[g] = -1;
    FEW_TRY(few_options_read(options, settings, o, err));
    for (size_t g = 0; g < FEW_COUNT(o->group_decay); g++)
        if (o->group_decay[g] < 0) o->group_decay[g] = o->decay;
    o->type = types[o->kind];
    char *config = NULL;
    FEW_NEW(arena, config, o->type->config_size, err);
    o->config = config;
    return few_options_read(o->type->options, settings, config, err);
}

few_status few_optimiser_start(few_optimiser *o, few_plan *plan, few_error *err) {
    o->plan = plan;
    o->device = plan->context.pool.device;
    o->memory_count = o->type->moments * few_trained_count(plan->net);
    if (o->type->start) FEW_TRY(o->type->start(o, err));
    FEW_DEVICE_NEW(&plan->context.pool, o->memory, o->memory_count, err);
    return FEW_OK;
}

void few_optimiser_step(const few_optimiser *o, size_t step) {
    const few_pass_context *context = &o->plan->context;
    const size_t *start = o->plan->net->group_start, count = few_trained_count(o->plan->net);
    const bool decoupled = o->coupling == AUTO ? o->type->decouples : o->coupling == DECOUPLED;
    few_whiten(&o->whitening, context->gradients);
    if (o->type->precondition) o->type->precondition(o, step);
    few_whiten(&o->whitening, context->gradients);
    for (size_t g = 0; g < FEW_COUNT(o->group_decay); g++) {
        if (g == FEW_GROUP_HEAD && o->freezes_head) continue;
        const float decay = (float)o->group_decay[g];
        float *first = o->memory + start[g];
        o->type->update(o, &(few_update){start[g + 1] - start[g], context->weights + start[g],
                                         context->gradients + start[g], first,
                                         o->type->moments > 1 ? first + count : NULL,
                                         decoupled ? 0 : decay, decoupled ? decay : 0,
                                         context->clock});
    }
}
