// A decomposition is right if its vectors are orthonormal and rebuild the matrix.
#include <math.h>

#include "base/arena.h"
#include "base/linalg.h"
#include "base/numbers.h"
#include "base/random.h"
#include "support/testing.h"

enum { FULL, LOW_RANK, GRADED, DIAGONAL, EQUAL_ROWS, ZERO, KINDS };

static void fill(int kind, size_t n, double scale, double *x, double *a) {
    few_random stream = few_random_stream(0, "matrix", n, (uint64_t)kind);
    for (size_t i = 0; i < n * n; i++) {
        const size_t row = i / n, column = i % n;
        x[i] = few_random_normal(&stream);
        if (kind == LOW_RANK) x[i] *= column < 3;
        if (kind == GRADED) x[i] *= pow(1e-12, (double)row / (double)n);
        if (kind == DIAGONAL) x[i] = row == column ? (double)(row % 3) : 0;
        if (kind >= EQUAL_ROWS) x[i] = kind == EQUAL_ROWS;
    }
    few_matmul(false, true, n, n, n, scale, x, x, 0, a);
}

static void check(int kind, size_t n, double scale) {
    few_arena arena = {0};
    double *a = few_arena_array(&arena, 4 * n * n + n, sizeof *a), *vectors = a + n * n;
    double *x = vectors + n * n, *product = x + n * n, *values = product + n * n;
    double *workspace = few_arena_array(&arena, few_eigen_workspace(n), sizeof *a);
    fill(kind, n, scale, x, a);
    for (size_t i = 0; i < n * n; i++) vectors[i] = a[i];
    assert_true(few_eigen(n, vectors, values, workspace));
    for (size_t i = 1; i < n; i++) assert_true(values[i - 1] <= values[i]);
    few_matmul(false, true, n, n, n, 1, vectors, vectors, 0, product);
    for (size_t i = 0; i < n * n; i++) assert_true(fabs(product[i] - (i / n == i % n)) < 1e-13);
    for (size_t i = 0; i < n * n; i++) x[i] = values[i / n] * vectors[i];
    few_matmul(true, false, n, n, n, 1, vectors, x, 0, product);
    for (size_t i = 0; i < n * n; i++)
        assert_true(fabs(product[i] - a[i]) <= 5e-14 * values[n - 1]);
    few_arena_release(&arena);
}

TEST(every_kind_of_matrix_at_every_remainder_and_scale) {
    static const size_t larger[] = {31, 32, 65, 128, 129};
    for (int kind = 0; kind < KINDS; kind++) {
        for (size_t n = 1; n <= 18; n++) check(kind, n, (double[]){1, 1e-200, 1e200}[n % 3]);
        for (size_t i = 0; i < FEW_COUNT(larger); i++) check(kind, larger[i], 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_matrix_at_every_remainder_and_scale)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
