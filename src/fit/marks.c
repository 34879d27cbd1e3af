#include "fit/marks.h"

#include <math.h>
#include <stdlib.h>

few_status few_marks_new(const few_dataset *dataset, size_t count, few_arena *arena, few_marks *out,
                         few_error *err) {
    for (size_t m = 0; m < count; m++) {
        FEW_NEW(arena, out[m].of, dataset->count, err);
        for (size_t row = 0; row < dataset->count; row++) out[m].of[row] = NAN;
    }
    return FEW_OK;
}

double *few_class_shares(const few_dataset *dataset, few_rows rows) {
    double *shares = calloc(dataset->class_count, sizeof *shares);
    for (size_t i = 0; shares && i < rows.count; i++)
        shares[dataset->labels[rows.index[i]]] += 1 / (double)rows.count;
    return shares;
}

double few_marks_mean(few_rows rows, few_marks marks) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const float mark = marks.of[rows.index[i]];
        if (isnan(mark)) continue;
        sum += mark;
        count++;
    }
    return sum / count;
}

few_status few_marks_lead(const few_dataset *dataset, few_rows rows, few_marks marks, double *lead,
                          few_error *err) {
    double *shares = few_class_shares(dataset, rows);
    if (!shares) return few_no_memory(err);
    *lead = few_marks_mean(rows, marks);
    for (size_t c = 0; c < dataset->class_count; c++) *lead -= shares[c] * shares[c];
    free(shares);
    return FEW_OK;
}

few_status few_marks_gain(const few_dataset *dataset, few_rows rows, few_marks holder,
                          few_marks challenger, few_gain *out, few_error *err) {
    few_unit *units = calloc(dataset->count, sizeof *units), all = {0};
    if (!units) return few_no_memory(err);
    for (size_t i = 0; i < rows.count; i++) {
        const size_t row = rows.index[i];
        const double gain = log(challenger.of[row] / holder.of[row]);
        if (!isfinite(gain)) continue;
        few_unit *unit = &units[dataset->clusters ? dataset->clusters[row] : row];
        *unit = (few_unit){unit->sum + gain, unit->count + 1};
        all = (few_unit){all.sum + gain, all.count + 1};
    }
    size_t count = 0;
    for (size_t u = 0; u < dataset->count; u++)
        if (units[u].count > 0) units[count++] = units[u];
    *out = count < 2 ? (few_gain){0, INFINITY}
                     : (few_gain){all.sum / all.count, sqrt(few_mean_variance(units, count))};
    free(units);
    return FEW_OK;
}
