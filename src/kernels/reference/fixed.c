#include <math.h>
#include <string.h>

#include "kernels/reference/reference.h"
#include "kernels/trees.h"

void few_reference_copy_columns(FEW_UNUSED few_device *device, size_t rows, size_t width,
                                const float *from, size_t from_stride, float *to,
                                size_t to_stride) {
    for (size_t i = 0; i < rows; i++)
        memcpy(to + i * to_stride, from + i * from_stride, width * sizeof *to);
}

void few_reference_row_squares(FEW_UNUSED few_device *device, size_t rows, size_t width,
                               const float *x, float *out) {
    for (size_t i = 0; i < rows; i++, x += width) {
        double sum = 0;
        for (size_t j = 0; j < width; j++) sum += (double)x[j] * x[j];
        out[i] = (float)sum;
    }
}

void few_reference_decay(FEW_UNUSED few_device *device, size_t count, float *x) {
    for (size_t i = 0; i < count; i++) x[i] = expf(x[i]);
}

void few_reference_similarities(FEW_UNUSED few_device *device, size_t rows, size_t columns,
                                const float *left, const float *right, float scale, float softness,
                                const float *products, float *y) {
    const double s = softness;
    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++) {
            const size_t at = i * columns + j;
            const double q = scale * fmax((double)left[i] + right[j] - 2.0 * products[at], 0);
            y[at] = (float)exp(-q / (s + sqrt(q + s * s)));
        }
}

void few_reference_precise_product(few_device *device, size_t rows, size_t outputs, size_t count,
                                   const float *x, const float *weights, float *y) {
    few_reference_gemm(device,
                       &(few_product){rows, outputs, count, x, weights, y, .b_transposed = true});
}

void few_reference_forest_scores(FEW_UNUSED few_device *device, const void *trees, size_t rows,
                                 const float *x, size_t stride, float *y) {
    const few_trees *f = trees;
    for (size_t i = 0; i < rows; i++, x += stride, y += f->outputs) {
        memset(y, 0, f->outputs * sizeof *y);
        for (size_t t = 0; t < f->count; t++) {
            uint32_t at = f->roots[t];
            while (f->nodes[at].next != at) at = few_tree_step(f->nodes, at, x);
            for (size_t c = 0; c < f->outputs; c++)
                y[c] += f->votes[f->nodes[at].votes * f->outputs + c];
        }
        for (size_t c = 0; c < f->outputs; c++) y[c] = logf(f->floor + y[c] / (float)f->count);
    }
}
