// Walks the registries, and checks each entry's gradient against finite differences of the loss.
#include <math.h>
#include <string.h>

#include "support/training.h"

static const char *const devices[] = {"reference", "cpu"};
#define NETWORK "[conv: {channels: 8}, norm, leaky-relu, max-pool, dense: {units: 6}]"

// The CPU's device memory is the host's, so these tests reach into it.
static double loss(few_trainer *t) {
    *t->tally = (few_tally){0};
    few_feeder_load(&t->feeder, t->plan, 0);
    few_objective_differentiate(&t->objective, 0);
    return t->tally->loss / t->tally->samples + t->tally->penalty;
}

static double loss_at(few_trainer *t, const float *direction, size_t first, size_t count,
                      double distance) {
    float kept[4096];
    assert_true(count <= FEW_COUNT(kept));
    memcpy(kept, t->weights + first, count * sizeof(float));
    for (size_t i = 0; i < count; i++) t->weights[first + i] += (float)distance * direction[i];
    const double value = loss(t);
    memcpy(t->weights + first, kept, count * sizeof(float));
    return value;
}

// A long step may cross a kink and a short one drowns in rounding, so the best of several counts.
// Right beside a kink, only the difference to one side can agree.
static void expect_slope(few_trainer *t, const float *direction, size_t first, size_t count,
                         double want, double scale, const char *what) {
    const double here = loss(t), tolerance = 0.005 * scale + 2e-5;
    double error = INFINITY;
    for (int halvings = 7; halvings <= 14 && !(error <= tolerance); halvings++) {
        const double step = ldexp(1, -halvings);
        const double up = (loss_at(t, direction, first, count, step) - here) / step - want;
        const double down = (here - loss_at(t, direction, first, count, -step)) / step - want;
        error = fmin(fmin(error, fabs(up + down) / 2), fmin(fabs(up), fabs(down)));
    }
    if (!(error <= tolerance))
        fail_msg("%s on %s: the slope %g is off by %g", what, t->pool.device->name, want, error);
}

static double normalise(float *x, size_t count) {
    double squares = 1e-60;
    for (size_t i = 0; i < count; i++) squares += (double)x[i] * x[i];
    for (size_t i = 0; i < count; i++) x[i] = (float)(x[i] / sqrt(squares));
    return sqrt(squares);
}

// Each parameter is moved along its gradient plus as much noise, which shows what the gradient
// lacks.
static void check_parameters(few_settings *settings, const char *what) {
    few_test_training *test = few_test_training_new(settings);
    few_trainer *t = test->trainer;
    few_random stream = few_random_stream(0, "direction", 0, 0);
    assert_true(loss(t) > 0);
    const float *all = few_arena_copy(&test->arena, t->gradients, few_trained_count(t->net) * 4);
    for (const few_layer *layer = t->net->layers; layer <= few_head(t->net); layer++)
        for (const few_parameter *p = layer->parameters; p < layer->parameters + FEW_SLOTS; p++) {
            if (!p->rank || p->group == FEW_GROUP_STATISTICS) continue;
            float *direction = few_arena_copy(&test->arena, all + p->offset, p->count * 4);
            const double size = normalise(direction, p->count);
            for (size_t i = 0; i < p->count; i++)
                direction[i] += (float)(few_random_normal(&stream) / sqrt((double)p->count));
            double want = 0;
            for (size_t i = 0; i < p->count; i++) want += (double)direction[i] * all[p->offset + i];
            expect_slope(t, direction, p->offset, p->count, want, size, what);
        }
    few_test_training_free(test);
}

static const char *required_keys(const few_layer_type *type) {
    if (type == &few_layer_conv) return "channels: 9";
    if (type == &few_layer_dense) return "units: 5";
    return type == &few_layer_residual ? "body: [conv: {channels: 8}, norm]" : "";
}

TEST(every_layer_to_first_and_second_order) {
    for (const few_layer_type *const *type = few_layer_types; *type; type++)
        for (size_t i = 0; (*type)->backward && i < 4; i++) {
            char network[256];
            few_format(network, sizeof network, "[conv: {channels: 8}, %s: {%s}]", (*type)->name,
                       required_keys(*type));
            check_parameters(SETTINGS("network", network, "device", devices[i % 2], "jacobian",
                                      i / 2 ? "3" : "0"),
                             network);
        }
}

TEST(every_norm_fused_or_not) {
    static const char *const kinds[] = {"batch", "layer", "instance", "group", "weight", "none"};
    static const char *const networks[] = {
        NETWORK,
        "[norm: {kind: batch}, conv: {channels: 8}, norm, max-pool, relu, dropout, conv: "
        "{channels: 4}]",
        "[conv: {channels: 8, bias: true}, norm, relu, residual: {body: [leaky-relu, conv: "
        "{channels: "
        "8}, norm], shortcut: [norm, residual: {body: [relu]}]}, global-mean]"};
    for (size_t k = 0; k < FEW_COUNT(kinds); k++)
        for (size_t i = 0; i < 2 * FEW_COUNT(networks); i++)
            check_parameters(
                SETTINGS("network", networks[i / 2], "norm", kinds[k], "device", devices[i % 2]),
                kinds[k]);
}

// The terms of a norm's second derivative differ most in small groups.
TEST(norms_of_few_values_to_second_order) {
    for (size_t i = 0; i < 2; i++)
        check_parameters(SETTINGS("network", "[dense: {units: 4}, norm]", "norm",
                                  i ? "layer" : "batch", "batch-size", "4", "jacobian", "10"),
                         "a small norm");
}

TEST(every_regulariser) {
    for (const few_regulariser *const *type = few_regularisers; *type; type++)
        for (size_t i = 0; i < 2; i++) {
            const char *name = (*type)->options->name;
            check_parameters(SETTINGS("network", NETWORK, name, "1", "device", devices[i],
                                      "sub-batch-size", "3", "label-smoothing", "0.1"),
                             name);
        }
}

// An update must go downhill, by as much as the gradient says.
TEST(every_optimiser) {
    static const char *const names[] = {
#define FEW_OPTIMISER(name) #name,
#include "train/optimisers.def"
    };
    for (size_t i = 0; i < 2 * FEW_COUNT(names); i++) {
        few_test_training *test = few_test_training_new(
            SETTINGS("network", NETWORK, "optimiser", names[i / 2], "device", devices[i % 2]));
        few_trainer *t = test->trainer;
        const size_t count = few_trained_count(t->net);
        few_test_steps(test, 1);
        float *update = few_arena_copy(&test->arena, t->weights, count * sizeof(float));
        memcpy(t->weights, t->net->weights, count * sizeof(float));
        for (size_t j = 0; j < count; j++) update[j] -= t->weights[j];
        normalise(update, count);
        loss(t);
        double slope = 0;
        for (size_t j = 0; j < count; j++) slope += (double)update[j] * t->gradients[j];
        assert_true(slope < -0.01);
        expect_slope(t, update, 0, count, slope, -slope, names[i / 2]);
        few_test_training_free(test);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_layer_to_first_and_second_order),
                                       cmocka_unit_test(every_norm_fused_or_not),
                                       cmocka_unit_test(norms_of_few_values_to_second_order),
                                       cmocka_unit_test(every_regulariser),
                                       cmocka_unit_test(every_optimiser)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
