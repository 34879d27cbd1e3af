// FC_Reg: R = tr(W V S^-p V' W') for the thin SVD Z = U S V'.
//
// The SVD's own derivative is singular wherever two singular values meet. R is instead a spectral
// function of the smaller Gram matrix, Z Z' or Z' Z, whose derivative (Daleckii and Krein) takes
// only divided differences of that function, and is finite.
#include <math.h>
#include <stdlib.h>

#include "base/linalg.h"
#include "kernels/penalties/penalties.h"
#include "kernels/reference/reference.h"

#define ZERO_EIGENVALUE 1e-10 // Of the largest.
#define EQUAL_EIGENVALUES 1e-7
#define CLIP_FACTOR 1000

typedef struct {
    size_t batch, width, classes;
    double p;
    double *z, *w, *dz, *dw; // [batch][width] and [classes][width]
    double value;
    bool clipped;
    double *spare;
} problem;

size_t few_fc_reg_workspace(size_t batch, size_t width, size_t outputs) {
    const size_t n = few_min(batch, width);
    return 2 * (batch + outputs) * width + 3 * n * n + 2 * n + 3 * n * outputs +
           few_eigen_workspace(n);
}

static problem lay_out(size_t batch, size_t width, size_t classes, double p, double *workspace) {
    problem r = {.batch = batch, .width = width, .classes = classes, .p = p};
    r.z = few_carve(&workspace, batch * width);
    r.dz = few_carve(&workspace, batch * width);
    r.w = few_carve(&workspace, classes * width);
    r.dw = few_carve(&workspace, classes * width);
    r.spare = workspace;
    return r;
}

static double norm(size_t count, const double *x) {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (size_t i = 0; i < count; i++) squares += x[i] * x[i];
    return sqrt(squares);
}

static bool clip(size_t count, double *x, double limit) {
    const double size = norm(count, x);
    if (!(size > limit)) return false;
    for (size_t i = 0; i < count; i++) x[i] *= limit / size;
    return true;
}

// Multiplies s[n][n] by the divided differences of f(l) = l^power, which is 0 at dropped l.
static void weigh_by_differences(size_t n, const double *l, const double *f, double power,
                                 double *s) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < n; j++) {
            const double gap = l[i] - l[j];
            if (f[i] == 0 && f[j] == 0)
                s[i * n + j] = 0;
            else if (fabs(gap) <= EQUAL_EIGENVALUES * (l[i] > l[j] ? l[i] : l[j]))
                s[i * n + j] *= power * f[i] / l[i];
            else
                s[i * n + j] *= (f[i] - f[j]) / gap;
        }
}

// The rows of E are the Gram matrix's eigenvectors. With B = Z W' if the batch is the smaller side
// and B = W' otherwise, R = tr(B' f(Gram) B).
static bool solve(problem *r) {
    const size_t b = r->batch, m = r->width, classes = r->classes, n = few_min(b, m);
    const bool wide = b <= m;
    double *spare = r->spare;
    double *e = few_carve(&spare, n * n), *s = few_carve(&spare, n * n);
    double *se = few_carve(&spare, n * n), *l = few_carve(&spare, n), *f = few_carve(&spare, n);
    double *q = few_carve(&spare, n * classes), *fq = few_carve(&spare, n * classes);
    double *h = few_carve(&spare, n * classes);

    few_matmul(!wide, wide, n, n, wide ? m : b, 1, r->z, r->z, 0, e);
    if (!few_eigen(n, e, l, spare)) return false;
    const double largest = l[n - 1], power = -r->p / 2 - (wide ? 1 : 0);
    for (size_t i = 0; i < n; i++)
        f[i] = l[i] > 0 && l[i] >= ZERO_EIGENVALUE * largest ? pow(l[i], power) : 0;

    if (wide) few_matmul(false, true, n, classes, m, 1, r->z, r->w, 0, h);
    few_matmul(false, !wide, n, classes, n, 1, e, wide ? h : r->w, 0, q); // Q = E B
    for (size_t i = 0; i < n * classes; i++) {
        fq[i] = f[i / classes] * q[i];
        r->value += fq[i] * q[i];
    }
    few_matmul(false, true, n, n, classes, 1, q, q, 0, s);
    weigh_by_differences(n, l, f, power, s);
    few_matmul(false, false, n, n, n, 1, s, e, 0, se);
    few_matmul(true, false, n, n, n, 1, e, se, 0, s); // dR/dGram
    if (wide) {
        few_matmul(true, false, n, classes, n, 1, e, fq, 0, h); // Half of dR/dB
        few_matmul(true, false, classes, m, b, 2, h, r->z, 0, r->dw);
        few_matmul(false, false, b, m, b, 2, s, r->z, 0, r->dz);
        few_matmul(false, false, b, m, classes, 2, h, r->w, 1, r->dz);
    } else {
        few_matmul(true, false, classes, m, m, 2, fq, e, 0, r->dw);
        few_matmul(false, false, b, m, m, 2, r->z, s, 0, r->dz);
    }
    if (largest <= 0) return true;

    // Near-duplicate rows put an eigenvalue beside the cut-off, where the gradients are unbounded.
    const double top = sqrt(largest), head = norm(classes * m, r->w);
    r->clipped = clip(b * m, r->dz, CLIP_FACTOR * head * head / pow(top, 1 + r->p));
    r->clipped |= clip(classes * m, r->dw, CLIP_FACTOR * head / pow(top, r->p));
    return true;
}

void few_reference_fc_reg(FEW_UNUSED few_device *device, const few_representation *on,
                          double weight, double p, double *workspace) {
    const size_t width = on->width, outputs = on->outputs;
    problem r = lay_out(on->batch, width, outputs, p, workspace);
    for (size_t i = 0; i < on->batch * width; i++) r.z[i] = on->z[i];
    for (size_t i = 0; i < width; i++)
        for (size_t c = 0; c < outputs; c++) r.w[c * width + i] = on->head[i * outputs + c];
    if (!solve(&r)) {
        on->tally->penalty = NAN;
        return;
    }
    on->tally->penalty += weight * r.value;
    on->tally->clipped += r.clipped;
    for (size_t i = 0; i < on->batch * width; i++) on->dz[i] += (float)(weight * r.dz[i]);
    for (size_t i = 0; i < width; i++)
        for (size_t c = 0; c < outputs; c++)
            on->dhead[i * outputs + c] += (float)(weight * r.dw[c * width + i]);
}

few_status few_fc_reg(size_t batch, size_t width, size_t classes, const double *z, const double *w,
                      double p, double *value, double *dz, double *dw, bool *clipped,
                      few_error *err) {
    const size_t most = 1 << 24, most_gram = 1 << 14; // LAPACK counts its workspace in an int.
    if (!z || !w || few_min(few_min(batch, width), classes) == 0)
        return few_fail(err, FEW_ERR_ARG, "FC_Reg needs a non-empty Z and W");
    if (few_max(few_max(batch, width), classes) > most || few_min(batch, width) > most_gram)
        return few_fail(err, FEW_ERR_ARG, "FC_Reg takes sides up to %zu, and Z's shorter up to %zu",
                        most, most_gram);
    if (!(p >= 0 && p <= 4))
        return few_fail(err, FEW_ERR_ARG, "FC_Reg's p must be from 0 to 4, not %g", p);
    double *workspace =
        reallocarray(NULL, few_fc_reg_workspace(batch, width, classes), sizeof(double));
    if (!workspace) return few_no_memory(err);
    problem r = lay_out(batch, width, classes, p, workspace);
    r.z = (double *)z; // Copies would take a third of the time.
    r.w = (double *)w;
    if (dz) r.dz = dz;
    if (dw) r.dw = dw;
    const bool solved = solve(&r) && isfinite(r.value);
    if (solved && value) *value = r.value;
    if (solved && clipped) *clipped = r.clipped;
    free(workspace);
    return solved ? FEW_OK : few_fail(err, FEW_ERR_NUMERIC, "FC_Reg needs a finite Z and W");
}
