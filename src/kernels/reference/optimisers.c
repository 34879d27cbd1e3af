#include <math.h>

#include "base/linalg.h"
#include "kernels/reference/reference.h"

static double gradient(const few_update *u, size_t i) {
    return u->gradients[i] + (double)u->coupled * u->weights[i];
}

static void move(const few_update *u, size_t i, double direction) {
    const double lr = u->clock->lr;
    u->weights[i] = (float)(u->weights[i] * (1 - lr * u->decoupled) - lr * direction);
}

void few_reference_sgd(FEW_UNUSED few_device *device, const few_update *u, float momentum,
                       bool nesterov) {
    for (size_t i = 0; i < u->count; i++) {
        const double g = gradient(u, i), velocity = (double)momentum * u->first[i] + g;
        u->first[i] = (float)velocity;
        move(u, i, nesterov ? g + momentum * velocity : velocity);
    }
}

void few_reference_adagrad(FEW_UNUSED few_device *device, const few_update *u, float epsilon) {
    for (size_t i = 0; i < u->count; i++) {
        const double g = gradient(u, i), squares = u->first[i] + g * g;
        u->first[i] = (float)squares;
        move(u, i, g / (sqrt(squares) + epsilon));
    }
}

void few_reference_adam(FEW_UNUSED few_device *device, const few_update *u, float beta1,
                        float beta2, float epsilon) {
    const double steps = (double)u->clock->step + 1;
    const double seen1 = 1 - pow(beta1, steps), seen2 = 1 - pow(beta2, steps);
    for (size_t i = 0; i < u->count; i++) {
        const double g = gradient(u, i);
        const double mean = (double)beta1 * u->first[i] + (1 - beta1) * g;
        const double square = (double)beta2 * u->second[i] + (1 - beta2) * g * g;
        u->first[i] = (float)mean;
        u->second[i] = (float)square;
        move(u, i, mean / seen1 / (sqrt(square / seen2) + epsilon));
    }
}

static double mean_eigenvalue(size_t n, const float *matrix) {
    double trace = 0;
    for (size_t i = 0; i < n; i++) trace += matrix[i * n + i];
    return trace / (double)n + 1e-20;
}

static void invert_damped(size_t n, float *matrix, double damping) {
    // Cholesky in float needs the smallest eigenvalue above the largest one's rounding error.
    damping = fmax(damping, 1e-6 * mean_eigenvalue(n, matrix) * (double)n);
    for (size_t i = 0; i < n; i++) matrix[i * n + i] += (float)damping;
    // It can then fail only on a run that has diverged, which the NaN makes plain.
    if (!few_invert(n, matrix)) matrix[0] = NAN;
}

void few_reference_invert_factors(FEW_UNUSED few_device *device, size_t n, float *a, size_t m,
                                  float *g, double damping) {
    const double balance = sqrt(mean_eigenvalue(n, a) / mean_eigenvalue(m, g));
    invert_damped(n, a, sqrt(damping) * balance);
    invert_damped(m, g, sqrt(damping) / balance);
}

void few_reference_limit_step(few_device *device, size_t count, float *x, const double *size,
                              double limit, const few_clock *clock) {
    const double change = clock->lr * clock->lr * *size;
    if (change > limit) FEW_DO(device, axpby, count, 0, x, (float)sqrt(limit / change), x);
}

void few_reference_divide_by_power(few_device *device, size_t count, float *x, const double *size,
                                   double power) {
    const float factor = (float)pow(*size, -power);
    FEW_DO(device, axpby, count, 0, x, isinf(factor) ? 0 : factor, x);
}
