// Which changes of an image keep its class: those that a network can bear without having met them.
#pragma once
#include "data/augment/augmentation.h"
#include "fit/marks.h"

typedef enum {
    FEW_MIRRORED,
    FEW_UPSIDE_DOWN,
    FEW_TURNED,
    FEW_RETONED,
    FEW_TINTED,
    FEW_RECOLOURED,
    FEW_NEGATIVE,
    FEW_PROBES
} few_probe;

/// A quarter turn needs a square, and a change of colour three channels.
bool few_probe_applies(few_probe probe, few_shape shape);
/// The change, whose direction `sample` varies. `mean_tone` is from black = 0 to white = 1.
few_picture few_probe_picture(few_probe probe, size_t sample, float mean_tone);

typedef struct {
    bool holds;
    bool unsure; ///< It would hold, if the lead were larger.
    double kept; ///< The share of the pilot's lead over chance that survives. NaN if it has no
                 ///< clear lead.
    const char *victim; ///< If not NULL, a class that the change destroys.
} few_symmetry;

/// `marks` are those of the plain images, and then those under each probe.
few_status few_test_symmetries(const few_dataset *dataset, few_rows rows, const few_marks *marks,
                               few_symmetry out[FEW_PROBES], few_error *err);
