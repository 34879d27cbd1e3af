// Short trainings on half of the samples, judged on the other half, to settle choices cheaply.
#pragma once
#include "fit/jobs.h"
#include "fit/symmetry.h"

/// Two halves that cut no cluster. Both are empty if the samples cannot be halved.
typedef struct {
    const few_dataset *dataset;
    few_rows halves[2];
} few_halves;

few_status few_halve(const few_dataset *dataset, few_rows rows, uint64_t seed, few_arena *arena,
                     few_halves *out, few_error *err);

typedef struct {
    const few_settings *settings;
    size_t half;      ///< The one that judges it.
    bool probes;      ///< Also judge it on each of few_probes.
    few_marks *marks; ///< Where those of that half go: one set, and then one for each probe.
} few_pilot;

/// A pilot that its half is too small or odd for leaves no marks.
few_status few_run_pilots(const few_halves *halves, const few_pilot *pilots, size_t count,
                          bool large, const few_runner *runner, few_error *err);
