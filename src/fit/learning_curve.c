#include "fit/learning_curve.h"

#include <math.h>

// Half a mistake and half a success keep the logarithm and the variance finite.
static double smoothed_error(few_curve_point p) {
    return ((double)p.errors + 0.5) / ((double)p.scored + 1);
}

// Weighted least squares of ln(error) on log2(samples).
static few_status judge(const few_curve_point *points, size_t count, json_t *report,
                        few_error *err) {
    double w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0;
    for (const few_curve_point *p = points; p < points + count; p++) {
        if (!p->scored) continue;
        const double error = smoothed_error(*p), x = log2((double)p->trained), y = log(error);
        const double weight = (double)p->scored * error / (1 - error);
        w += weight;
        wx += weight * x;
        wy += weight * y;
        wxx += weight * x * x;
        wxy += weight * x * y;
    }
    const double spread = wxx - wx * wx / w, slope = (wxy - wx * wy / w) / spread;
    return few_json_set(report, "more_labels",
                        json_pack("{sb so}", "help", slope < -1.645 / sqrt(spread),
                                  "cut_per_doubling", few_json_number(-expm1(slope))),
                        err);
}

few_status few_learning_curve_report(const few_curve_point *points, size_t count, json_t *report,
                                     few_error *err) {
    size_t usable = 0;
    for (size_t i = 0; i < count; i++) usable += points[i].scored > 0;
    if (usable < 2) return FEW_OK;
    json_t *curve = json_array();
    FEW_TRY(few_json_set(report, "learning_curve", curve, err));
    for (const few_curve_point *p = points; p < points + count; p++) {
        if (!p->scored) continue;
        const double errors = (double)p->errors, scored = (double)p->scored;
        const few_interval range = few_rate_interval(errors, scored, 0.95);
        FEW_TRY(few_json_append(curve,
                                json_pack("{sI sf s[ff]}", "n", (json_int_t)p->trained, "error",
                                          errors / scored, "interval", range.low, range.high),
                                err));
    }
    return judge(points, count, report, err);
}
