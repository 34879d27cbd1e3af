// Samples in the caller's memory, through the same readers as the files that could hold them.
#pragma once
#include "data/source.h"

/// The samples that a call gives this name, or NULL.
const few_arrays *few_memory_find(const few_call *call, const char *name);
/// Opens request->samples.
few_status few_memory_open(const few_request *request, few_source **out, few_error *err);
