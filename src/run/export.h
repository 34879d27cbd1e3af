// The export command.
#pragma once
#include "run/context.h"

extern const few_option few_export_options[];
few_command few_run_export;
