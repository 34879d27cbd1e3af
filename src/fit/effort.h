// How much work fewfit may spend on the choices that the user left to it.
#pragma once
#include "base/options.h"

typedef enum { FEW_QUICK, FEW_NORMAL, FEW_HIGH } few_effort;

/// "effort", read into an int.
extern const few_option few_effort_options[];
