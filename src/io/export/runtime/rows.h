// Text for the exported C: see arithmetic.h.

// ---- few_numbers
// In double, as in fewfit: a tree's branch can turn on the last bit of the result.
static void few_numbers(size_t count, double softness, const float *numbers, const float *centre,
                        const float *scale, const float *median, float *out) {
    for (size_t i = 0; i < count; i++) {
        const float number = few_is_finite(numbers[i]) ? numbers[i] : median[i];
        double z = ((double)number - (double)centre[i]) * (double)scale[i];
        z = z > 1e15 ? 1e15 : z < -1e15 ? -1e15 : z;
        const double square = 1 + z * z * softness;
        double root = (double)few_root_of((float)square);
        for (int k = 0; k < 2; k++) root = 0.5 * (root + square / root);
        out[i] = (float)(z / root);
    }
}

// ---- few_missing
static void few_missing(size_t count, const float *numbers, float *out) {
    for (size_t i = 0; i < count; i++) out[i] = few_is_finite(numbers[i]) ? 0.0f : 1.0f;
}

// ---- few_spelling
typedef struct {
    uint32_t column, place;
    const char *text;
} few_spelling;

// ---- few_categories
// The spellings end with one that has no text.
static void few_categories(size_t count, const few_spelling *known, const char *const *categories,
                           float *out) {
    for (size_t i = 0; i < count; i++) out[i] = 0;
    for (; known->text; known++) {
        const char *cell = categories[known->column] ? categories[known->column] : "";
        size_t same = 0;
        while (cell[same] && cell[same] == known->text[same]) same++;
        if (cell[same] == known->text[same]) out[known->place] = 1;
    }
}

// ---- few_dense
static void few_dense(size_t inputs, size_t outputs, const float *x, const float *restrict weights,
                      const float *bias, float *restrict out) {
    for (size_t k = 0; k < outputs; k++) out[k] = bias[k];
    for (size_t i = 0; i < inputs; i++, weights += outputs) {
        const float factor = x[i];
        if (factor == 0) continue;
        size_t k = 0;
        for (; k + 4 <= outputs; k += 4) // Fixed lengths are vectorised at -O2.
            for (size_t lane = 0; lane < 4; lane++) out[k + lane] += factor * weights[k + lane];
        for (k = outputs - outputs % 4; k < outputs; k++) out[k] += factor * weights[k];
    }
}

// ---- few_weigh
// In double, as large terms cancel.
static void few_weigh(size_t inputs, size_t outputs, const float *x, const float *weights,
                      float *out) {
    for (size_t k = 0; k < outputs; k++) {
        double sum = 0;
        for (size_t i = 0; i < inputs; i++) sum += (double)x[i] * (double)weights[i * outputs + k];
        out[k] = (float)sum;
    }
}

// ---- few_distances
static void few_distances(size_t inputs, size_t outputs, const float *x, const float *rows,
                          float *out) {
    for (size_t k = 0; k < outputs; k++, rows += inputs) {
        float sums[4] = {0, 0, 0, 0};
        for (size_t i = 0; i + 4 <= inputs; i += 4)
            for (size_t lane = 0; lane < 4; lane++)
                sums[lane] += (x[i + lane] - rows[i + lane]) * (x[i + lane] - rows[i + lane]);
        for (size_t i = inputs - inputs % 4; i < inputs; i++)
            sums[0] += (x[i] - rows[i]) * (x[i] - rows[i]);
        out[k] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

// ---- few_forest
// A node is a column, a threshold and its first child. A leaf is -1, nothing and its row of votes.
static void few_forest(size_t trees, size_t outputs, const float *x, const float *roots,
                       const float *nodes, const float *votes, float *out) {
    for (size_t k = 0; k < outputs; k++) out[k] = 0;
    for (size_t t = 0; t < trees; t++) {
        const float *node = nodes + 3 * (size_t)(int32_t)roots[t];
        while (node[0] >= 0)
            node = nodes + 3 * (size_t)((int32_t)node[2] + (x[(int32_t)node[0]] > node[1]));
        for (size_t k = 0; k < outputs; k++)
            out[k] += votes[(size_t)(int32_t)node[2] * outputs + k];
    }
    for (size_t k = 0; k < outputs; k++) out[k] /= (float)trees;
}

// ---- few_join
static void few_join(size_t first, size_t second, const float *x, const float *y, float *out) {
    for (size_t i = 0; i < first; i++) out[i] = x[i];
    for (size_t i = 0; i < second; i++) out[first + i] = y[i];
}

// ---- few_pick
static void few_pick(size_t count, const float *x, const float *positions, float *out) {
    for (size_t i = 0; i < count; i++) out[i] = x[(int32_t)positions[i]];
}
