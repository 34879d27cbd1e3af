#include "fit/capacity.h"

#include <math.h>
#include <string.h>

#include "assess/bounds.h"
#include "net/fixed.h"

enum { MAX_LEVEL = 7, LEVELS = 2 * MAX_LEVEL + 1 };

// The signs that decide, for one sample, which polynomial the layer computes. NaN if it is none.
static double branches(const few_layer *layer) {
    const few_layer_type *type = layer->type;
    const double units = (double)few_volume(layer->out);
    const double window = (double)(layer->down.size * layer->across.size);
    if (layer->traits.is_leaky) return units;
    if (type == &few_layer_max_pool) return units * window * (window - 1) / 2;
    const bool polynomial = layer->traits.idle_in_prediction || layer->traits.is_affine ||
                            type == &few_layer_conv || type == &few_layer_dense ||
                            type == &few_layer_cube || type == &few_layer_global_mean ||
                            type == &few_layer_residual;
    return polynomial ? 0 : NAN;
}

// Layer by layer, as in Bartlett et al. (2019): once all earlier signs are fixed, a layer's inputs
// are polynomials in the parameters so far, and Warren's bound counts the patterns of its own.
double few_net_log_growth(const few_net *net, double n) {
    double variables = 0, degree = 0, sum = 0;
    for (const few_layer *layer = net->layers + 1; layer <= few_head(net); layer++) {
        const double signs = layer == few_head(net) ? (double)net->classes - 1 : branches(layer);
        if (isnan(signs)) return NAN;
        const double before = variables;
        for (int slot = 0; slot < FEW_RUNNING; slot++)
            variables += (double)layer->parameters[slot].count;
        degree = layer->type == &few_layer_cube ? 3 * degree : degree + (variables > before);
        sum += few_log_sign_patterns(n * signs, degree, variables);
    }
    return sum;
}

double few_net_vc_dimension(const few_net *net) {
    double low = 0, high = 1e15;
    while (high - low > 1) {
        const double n = floor((low + high) / 2);
        *(few_net_log_growth(net, n) >= n * M_LN2 ? &low : &high) = n;
    }
    return low;
}

// ---- Norms

// The weight from an input to a unit. The input after the last is the constant 1.
static double weight_at(const few_net *net, const few_layer *layer, size_t input, size_t unit) {
    const bool is_bias = input == layer->in.channels;
    const float *values = few_parameter_in(net->weights, layer, is_bias ? FEW_BIAS : FEW_WEIGHTS);
    return values ? values[(is_bias ? 0 : input * layer->out.channels) + unit] : 0;
}

// Two classes are told apart by one unit: the difference of their logits.
static size_t unit_count(const few_net *net, const few_layer *layer) {
    return layer == few_head(net) && net->classes == 2 ? 1 : layer->out.channels;
}

static double unit_weight(const few_net *net, const few_layer *layer, size_t input, size_t unit) {
    const double own = weight_at(net, layer, input, unit);
    return unit_count(net, layer) < layer->out.channels ? weight_at(net, layer, input, 1) - own
                                                        : own;
}

double few_head_norm(const few_net *net) {
    const few_layer *head = few_head(net);
    const size_t units = unit_count(net, head);
    double squares = 0;
    for (size_t input = 0; input <= head->in.channels; input++) {
        double mean = 0;
        for (size_t u = 0; units > 1 && u < units; u++)
            mean += unit_weight(net, head, input, u) / (double)units;
        for (size_t u = 0; u < units; u++)
            squares += pow(unit_weight(net, head, input, u) - mean, 2);
    }
    return sqrt(squares);
}

static double largest_unit_norm(const few_net *net, const few_layer *layer) {
    double largest = 0;
    for (size_t u = 0; u < unit_count(net, layer); u++) {
        double sum = 0;
        for (size_t input = 0; input <= layer->in.channels; input++)
            sum += fabs(unit_weight(net, layer, input, u));
        largest = fmax(largest, sum);
    }
    return largest;
}

few_layer_norms few_net_layer_norms(const few_net *net) {
    few_layer_norms norms = {.product = 1};
    bool activated = true;
    for (const few_layer *layer = few_head(net); layer > net->layers; layer--) {
        if (layer->traits.idle_in_prediction) continue;
        activated = layer->traits.is_leaky;
        if (activated) continue;
        if (layer->type != &few_layer_dense || layer->parameters[FEW_GAIN].rank)
            return (few_layer_norms){0};
        // For a later bias, the layer has one more unit, which passes the constant on.
        norms.product *= fmax(largest_unit_norm(net, layer), norms.has_bias);
        norms.has_bias |= layer->parameters[FEW_BIAS].rank > 0;
        norms.depth++;
    }
    return activated ? (few_layer_norms){0} : norms; // The theorem starts with a linear layer.
}

// ---- Compression

// The code gives the step, how often each level occurs, and then the levels at their entropy.
static double round_tensor(float *values, size_t count, double coarseness) {
    double squares = 0, bits = 32 + LEVELS * log2((double)count + 1);
    size_t uses[LEVELS] = {0};
    for (size_t i = 0; i < count; i++) squares += (double)values[i] * values[i];
    const float step = (float)(coarseness * sqrt(squares / (double)count));
    for (size_t i = 0; i < count; i++) {
        const float steps = step > 0 ? values[i] / step : 0;
        const size_t level =
            steps < -MAX_LEVEL ? 0 : few_min((size_t)(steps + (MAX_LEVEL + 0.5f)), LEVELS - 1);
        uses[level]++;
        values[i] = ((float)level - MAX_LEVEL) * step;
    }
    for (size_t level = 0; level < LEVELS; level++)
        if (uses[level]) bits += (double)uses[level] * log2((double)count / (double)uses[level]);
    return bits;
}

double few_net_compress(const few_net *net, double coarseness, float *weights) {
    memcpy(weights, net->weights, few_stored_count(net) * sizeof *weights);
    double bits = 0;
    for (const few_layer *layer = net->layers + 1; layer <= few_head(net); layer++)
        for (int slot = 0; slot < FEW_SLOTS; slot++) {
            const few_parameter *p = &layer->parameters[slot];
            const bool rounded = slot == FEW_WEIGHTS && p->rank && !few_layer_is_fixed(layer);
            bits += rounded ? round_tensor(weights + p->offset, p->count, coarseness)
                            : 32 * (double)p->count;
        }
    return bits;
}
