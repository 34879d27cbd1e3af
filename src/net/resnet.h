// timm's basic and bottleneck ResNets, as networks of our own layers.
#pragma once
#include "net/net.h"

enum { FEW_RESNET_STAGES = 4 };

/// Refuses, by name, a config.json from timm that describes anything else.
few_status few_resnet_check(const json_t *config, few_error *err);
/// Builds the network for square colour images. Its head is only there because every network has
/// one: the features are what it reads.
few_status few_resnet_import(const few_container *weights, size_t side, few_net **out,
                             few_error *err);
/// Gives the trained filters among the first `layers` one size, which their norms undo. Published
/// weights differ tenfold in size, and a learning rate would otherwise suit only some of them.
void few_resnet_level(few_net *net, size_t layers);
/// The last layer of a stage. The stem counts as stage 0.
size_t few_resnet_stage_end(const few_net *net, size_t stage);
