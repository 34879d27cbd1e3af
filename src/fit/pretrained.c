#include "fit/pretrained.h"

#include <math.h>

#include "data/backbone/features.h"
#include "data/class_weights.h"
#include "net/graph.h"
#include "net/resnet.h"
#include "train/trainer.h"

// A random head sends large, meaningless gradients into the pretrained layers (Kumar et al. 2022).
// So it starts as a logistic regression on their features, which are centred and given this length.
static const double feature_length = 5;
static const char *const head_settings[][2] = {
    {"network", "[]"},          {"lr", "0.3"},
    {"batch-size", "128"},      {"epochs", "100"},
    {"min-steps", "300"},       {"max-steps", "600"},
    {"label-smoothing", "0.1"}, {"weight-decay", "0.003"},
    {"weight-decay-bias", "0"}};
static const char *const shared_settings[] = {"head", "head-bias", "seed", "device"};

typedef struct {
    few_settings settings;
    few_inputs features;
    few_net *net;
    few_device *device;
    few_trainer *trainer;
} probe;

static few_status gather(const few_net_start *start, const few_lens *lens, bool centres, probe *p,
                         few_error *err) {
    const size_t count = start->rows.count, width = lens->backbone->width;
    float *x = NULL, *scale = NULL, *shift = NULL;
    FEW_NEW(&p->settings.arena, x, count * width, err);
    FEW_NEW(&p->settings.arena, scale, width, err);
    FEW_NEW(&p->settings.arena, shift, width, err);
    FEW_TRY(few_get_features(lens, start->dataset, &(few_feature_request){start->rows}, x, err));
    for (size_t i = 0; centres && i < count * width; i++) shift[i % width] -= x[i] / (float)count;
    double squares = 0;
    for (size_t i = 0; i < count * width; i++) squares += pow(x[i] + shift[i % width], 2);
    const double length = sqrt(squares / (double)count);
    for (size_t j = 0; j < width; j++) {
        scale[j] = (float)(feature_length / fmax(length, 1e-3));
        shift[j] *= scale[j];
    }
    p->features = (few_inputs){{{1, 1, width}}, count, 0, FEW_F32, x, scale, shift};
    return FEW_OK;
}

static few_status train_probe(const few_net_start *start, const few_settings *settings, probe *p,
                              few_error *err) {
    for (size_t i = 0; i < FEW_COUNT(head_settings); i++)
        FEW_TRY(few_settings_set(&p->settings, head_settings[i][0], head_settings[i][1], err));
    for (size_t i = 0; i < FEW_COUNT(shared_settings); i++) {
        const few_setting *given = few_settings_find(settings, shared_settings[i]);
        if (given) FEW_TRY(few_settings_set(&p->settings, given->name, given->value, err));
    }
    FEW_TRY(few_settings_set(&p->settings, "threads", "1", err));
    FEW_TRY(few_net_new(&p->settings, p->features.form, start->classes, start->seed, &p->net, err));
    FEW_TRY(few_device_open(&p->settings, &p->device, err));
    few_training_data data = {.inputs = &p->features, .labels = start->labels};
    FEW_TRY(few_class_weights(start->dataset, start->rows, settings, &p->settings.arena,
                              &data.class_weights, err));
    FEW_TRY(few_trainer_new(p->device, p->net, &data, &p->settings, &p->trainer, err));
    while (!few_trainer_state(p->trainer).finished) FEW_TRY(few_trainer_step(p->trainer, err));
    return few_trainer_deliver(p->trainer, err);
}

// The features' scale and shift move into the head.
static void adopt_head(const probe *p, few_net *net) {
    const size_t outputs = few_head(net)->out.channels;
    const float *from = few_parameter_in(p->net->weights, few_head(p->net), FEW_WEIGHTS);
    const float *offset = few_parameter_in(p->net->weights, few_head(p->net), FEW_BIAS);
    float *weights = few_parameter_in(net->weights, few_head(net), FEW_WEIGHTS);
    float *bias = few_parameter_in(net->weights, few_head(net), FEW_BIAS);
    for (size_t k = 0; k < outputs; k++) {
        double moved = 0;
        for (size_t j = 0; j < few_net_width(net); j++) {
            weights[j * outputs + k] = from[j * outputs + k] * p->features.scale[j];
            moved += from[j * outputs + k] * p->features.shift[j];
        }
        if (bias) bias[k] = (float)(offset[k] + moved);
    }
}

static few_status fit_head(const few_net_start *start, const few_lens *lens,
                           const few_settings *settings, few_net *net, few_error *err) {
    for (size_t i = lens->backbone->resnet->layer_count - 1; i + 1 < net->layer_count; i++)
        if (!net->layers[i].traits.idle_in_prediction) return FEW_OK;
    probe p = {0};
    few_status status = gather(start, lens, few_is_trained(few_head(net), FEW_BIAS), &p, err);
    if (status == FEW_OK) status = train_probe(start, settings, &p, err);
    if (status == FEW_OK) adopt_head(&p, net);
    few_trainer_free(p.trainer);
    few_device_close(p.device);
    few_net_free(p.net);
    few_arena_release(&p.settings.arena);
    return status;
}

few_status few_start_net(const few_net_start *start, const few_settings *settings, few_net **out,
                         few_error *err) {
    const few_backbone_use *use = few_encoder_backbone_use(start->encoder);
    if (!use || use->frozen)
        return few_net_new(settings, few_encoder_form(start->encoder), start->classes, start->seed,
                           out, err);
    few_backbone_choice choice;
    FEW_TRY(few_backbone_choose(settings, &choice, err));
    const few_net *resnet = use->lens.backbone->resnet;
    const few_net_base base = {
        resnet, choice.frozen_stages ? few_resnet_stage_end(resnet, choice.frozen_stages) : 0,
        choice.keeps_statistics};
    FEW_TRY(few_net_extend(&base, settings, start->classes, start->seed, out, err));
    few_resnet_level(*out, resnet->layer_count - 1);
    const few_status status = fit_head(start, &use->lens, settings, *out, err);
    if (status == FEW_OK) return FEW_OK;
    few_net_free(*out);
    *out = NULL;
    return status;
}
