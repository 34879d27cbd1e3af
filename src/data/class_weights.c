#include "data/class_weights.h"

#include <string.h>

#include "base/text.h"

static const double least_weight = 1e-6, most_weight = 1e6;

typedef struct {
    bool balance;
    const char *list;
} config;

const few_option few_class_weight_options[] = {
    FEW_FLAG("balance", config, balance, "false", "Weigh the loss so that each class counts alike"),
    FEW_TEXT("class-weights", config, list, NULL, "CLASS=X,...",
             "Multiply the loss of these classes' samples by X"),
    {0}};

// A name may hold commas and equals signs itself, so the longest match wins.
static few_status find_class(const few_dataset *dataset, const char *entry, size_t *found,
                             few_error *err) {
    size_t longest = 0;
    for (size_t k = 0; k < dataset->class_count; k++) {
        const size_t length = strlen(dataset->classes[k]);
        if (length <= longest || strncmp(entry, dataset->classes[k], length) != 0 ||
            entry[length] != '=')
            continue;
        longest = length;
        *found = k;
    }
    if (longest) return FEW_OK;
    return few_fail(err, FEW_ERR_ARG,
                    "class-weights: '%.*s' is not CLASS=X for a class of the data",
                    (int)strcspn(entry, ","), entry);
}

static few_status read_list(const few_dataset *dataset, const char *list, double *weights,
                            few_error *err) {
    while (list && *list) {
        size_t k = 0;
        FEW_TRY(find_class(dataset, list, &k, err));
        list += strlen(dataset->classes[k]) + 1;
        const size_t length = strcspn(list, ",");
        char number[64];
        few_format(number, sizeof number, "%.*s", (int)length, list);
        if (!few_parse_number(number, &weights[k]) || weights[k] < least_weight ||
            weights[k] > most_weight)
            return few_fail(err, FEW_ERR_ARG,
                            "class-weights: '%s' needs a number from %g to %g, not '%s'",
                            dataset->classes[k], least_weight, most_weight, number);
        list += length + (list[length] == ',');
    }
    return FEW_OK;
}

few_status few_class_weights(const few_dataset *dataset, few_rows rows,
                             const few_settings *settings, few_arena *arena, const float **out,
                             few_error *err) {
    config chosen = {0};
    FEW_TRY(few_options_read(few_class_weight_options, settings, &chosen, err));
    const size_t classes = dataset->class_count;
    double *weights = NULL, *members = NULL, total = 0;
    float *scaled = NULL;
    FEW_NEW(arena, weights, classes, err);
    FEW_NEW(arena, members, classes, err);
    FEW_NEW(arena, scaled, classes, err);
    for (size_t k = 0; k < classes; k++) weights[k] = 1;
    FEW_TRY(read_list(dataset, chosen.list, weights, err));
    for (size_t i = 0; i < rows.count; i++) members[dataset->labels[rows.index[i]]]++;
    for (size_t k = 0; k < classes; k++) {
        if (chosen.balance && members[k] > 0) weights[k] /= members[k];
        total += weights[k] * members[k];
    }
    *out = scaled;
    for (size_t k = 0; k < classes; k++)
        if (members[k] > 0) *scaled++ = (float)(weights[k] * (double)rows.count / total);
    return FEW_OK;
}
