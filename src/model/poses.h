// The mirrored and turned copies of an image that a model's networks look at.
#pragma once
#include "model/model.h"

enum { FEW_MAX_POSES = 16 };

typedef struct {
    unsigned mirror;    ///< Bit 0 across, bit 1 down. It comes first.
    size_t turn, turns; ///< So many of the equal parts of a full turn; and the head's block.
} few_pose;

/// Lists what one network sees, and returns how many. The model's logits are the mean over its
/// networks of their means over these. The first network's first pose is the image itself.
size_t few_model_poses(const few_model *model, size_t net, few_pose poses[FEW_MAX_POSES]);
/// The pixel, counted row by row, that a pose puts at `pixel`.
size_t few_pose_source(few_pose pose, few_shape shape, size_t pixel);
/// *out may point into the arena and `images`.
few_status few_pose_images(const few_inputs *images, few_pose pose, few_arena *arena,
                           few_inputs *out, few_error *err);
