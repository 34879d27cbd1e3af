// The network that training starts from.
#pragma once
#include "data/encoder.h"
#include "net/net.h"

typedef struct {
    const few_encoder *encoder;
    const few_dataset *dataset;
    few_rows rows;
    const int32_t *labels; ///< The model's class of each row.
    size_t classes;
    uint64_t seed;
} few_net_start;

/// Gives few_net_new()'s network. For fine-tuning, it gives the backbone, then the settings'
/// layers, and a head that already fits the backbone's features if it reads them.
few_status few_start_net(const few_net_start *start, const few_settings *settings, few_net **out,
                         few_error *err);
