// A published model's files: in a folder, or by name in the cache that Hugging Face's own clients
// use, which is filled from the hub as needed.
#pragma once
#include "base/arena.h"

#define FEW_HUB_WEIGHTS "model.safetensors"

typedef struct {
    few_arena *arena;
    const few_callbacks *calls;
    const char *name;
    const char *folder; ///< Absolute, if the name is a folder's. The rest serve otherwise.
    const char *repository, *locks, *commit;
    const char *endpoint, *token;
    bool offline;
} few_hub;

/// Touches no network.
few_status few_hub_open(const char *name, const few_callbacks *calls, few_arena *arena,
                        few_hub *hub, few_error *err);
/// Gives the path of a whole file, or NULL if the model has none and it is not `needed`.
few_status few_hub_file(few_hub *hub, const char *file, bool needed, const char **path,
                        few_error *err);
