#include "data/backbone/choice.h"

#include <string.h>

#include "net/resnet.h"

enum { LEAST_SIZE = 28, MAX_SIZE = 1024 };

// They have no initial values, so that a recipe without a backbone does not list them.
const few_option few_backbone_options[] = {
    FEW_TEXT("backbone", few_backbone_choice, name, NULL, "MODEL",
             "Start from a pretrained network: its name on Hugging Face, its folder, or auto"),
    FEW_FLAG("fine-tune", few_backbone_choice, fine_tunes, NULL,
             "Train the backbone too, and not just a head on it. For ResNets"),
    FEW_SIZE("backbone-size", few_backbone_choice, size, NULL, LEAST_SIZE, MAX_SIZE,
             "Side of the images that the backbone sees; its published one by default"),
    FEW_FLAG("centre-crop", few_backbone_choice, crops, NULL,
             "Show the backbone the centre of each image, as published, and not the whole frame"),
    FEW_SIZE("frozen-stages", few_backbone_choice, frozen_stages, NULL, 0, FEW_RESNET_STAGES,
             "In fine-tuning, leave the stem and this many stages as they are; 0 trains all"),
    FEW_FLAG("frozen-statistics", few_backbone_choice, keeps_statistics, NULL,
             "In fine-tuning, keep the means and variances of every batch norm"),
    {0}};

few_status few_backbone_choose(const few_settings *settings, few_backbone_choice *choice,
                               few_error *err) {
    *choice = (few_backbone_choice){0};
    FEW_TRY(few_options_read(few_backbone_options, settings, choice, err));
    const few_setting *freezing = few_settings_find(settings, "frozen-stages");
    if (!freezing) freezing = few_settings_find(settings, "frozen-statistics");
    if (freezing && !few_settings_find(settings, "fine-tune")) choice->fine_tunes = true;
    if (freezing && !freezing->file && !choice->fine_tunes)
        return few_fail(err, FEW_ERR_ARG, "%s is for fine-tuning, which is off", freezing->name);
    if (choice->name || !(choice->fine_tunes || choice->size || choice->crops)) return FEW_OK;
    const char *asker = choice->size ? "backbone-size" : "centre-crop";
    if (choice->fine_tunes) asker = freezing && !freezing->file ? freezing->name : "fine-tune";
    return few_fail(err, FEW_ERR_ARG, "%s needs a --backbone, such as auto", asker);
}

static bool is_automatic(const few_backbone_choice *choice) {
    return choice->name && strcmp(choice->name, "auto") == 0;
}

bool few_backbone_awaits_kind(const few_backbone_choice *choice) {
    return is_automatic(choice) && !choice->fine_tunes;
}

const char *few_backbone_name(const few_backbone_choice *choice, few_kind kind) {
    if (!is_automatic(choice)) return choice->name;
    if (choice->fine_tunes) return "timm/resnet18.a1_in1k";
    if (kind == FEW_IMAGES) return "facebook/dinov2-small";
    return kind == FEW_TEXTS ? "sentence-transformers/all-MiniLM-L6-v2" : NULL;
}

few_framing few_chosen_framing(const few_backbone_choice *choice, few_framing published) {
    few_framing chosen = published;
    if (choice->size) chosen.side = choice->size;
    chosen.resized = choice->crops ? published.resized * chosen.side / published.side : 0;
    return chosen;
}

few_framing few_automatic_framing(const few_backbone_choice *choice) {
    return few_chosen_framing(choice, (few_framing){224, 256, .cubic = true});
}
