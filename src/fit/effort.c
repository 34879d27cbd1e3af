#include "fit/effort.h"

typedef struct {
    int effort;
} config;

const few_option few_effort_options[] = {
    FEW_CHOICE("effort", config, effort, "normal", "quick|normal|high",
               "The budget of work for what fewfit chooses itself"),
    {0}};
