#include "data/backbone/backbone.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"

#define NET_SECTION "encoder.net"

few_backbone *few_backbone_new(void) {
    few_backbone *backbone = calloc(1, sizeof *backbone);
    if (backbone) atomic_init(&backbone->holders, 1);
    return backbone;
}

few_backbone *few_backbone_hold(few_backbone *backbone) {
    atomic_fetch_add(&backbone->holders, 1);
    return backbone;
}

void few_backbone_release(few_backbone *backbone) {
    if (!backbone || atomic_fetch_sub(&backbone->holders, 1) > 1) return;
    few_net_free(backbone->resnet);
    few_transformer_free(backbone->transformer);
    few_wordpiece_free(backbone->wordpiece);
    few_arena_release(&backbone->arena);
    free(backbone);
}

few_status few_backbone_complete(few_backbone *b, few_error *err) {
    const few_shape framed = {b->framing.side, b->framing.side, FEW_COLOURS};
    few_transformer_form form = {.image = framed};
    if (b->transformer) form = few_transformer_form_of(b->transformer);
    if (b->resnet)
        form = (few_transformer_form){.features = few_net_width(b->resnet),
                                      .image = few_net_input(b->resnet).shape};
    b->kind = form.reads_text ? FEW_TEXTS : FEW_IMAGES;
    b->width = form.features;
    if (form.reads_text) {
        if (b->wordpiece && few_wordpiece_size(b->wordpiece) <= form.vocabulary) return FEW_OK;
        return few_fail(err, FEW_ERR_DATA, "the tokeniser does not fit the network");
    }
    bool fits = framed.height && few_same_shape(form.image, framed);
    for (size_t c = 0; c < FEW_COLOURS; c++) fits &= b->deviation[c] > 0;
    if (fits) return FEW_OK;
    return few_fail(err, FEW_ERR_DATA, "the preprocessing of images does not fit the network");
}

#define IMAGES_FORMAT "{so s[fff] s[fff]}"

few_status few_backbone_save(const few_backbone *b, bool with_weights, few_container *container,
                             few_error *err) {
    char digest[17];
    few_format(digest, sizeof digest, "%016llx", (unsigned long long)b->digest);
    json_t *section = json_pack("{so so ss}", "name", few_json_text(b->name), "licence",
                                few_json_text(b->licence), "digest", digest);
    FEW_TRY(few_container_put_section(container, "backbone", section, err));
    if (b->kind == FEW_IMAGES)
        FEW_TRY(few_json_merge(section,
                               json_pack(IMAGES_FORMAT, "framing", few_framing_write(b->framing),
                                         "mean", b->mean[0], b->mean[1], b->mean[2], "deviation",
                                         b->deviation[0], b->deviation[1], b->deviation[2]),
                               err));
    if (!with_weights) return FEW_OK;
    if (b->resnet) return few_net_save(b->resnet, NET_SECTION, container, err);
    if (b->wordpiece) FEW_TRY(few_wordpiece_save(b->wordpiece, container, err));
    return few_transformer_save(b->transformer, container, err);
}

static few_status unpack(const few_container *container, few_backbone *b, few_error *err) {
    json_t *section = NULL, *framing = NULL;
    const char *name = NULL, *licence = NULL, *digest = NULL;
    FEW_TRY(few_container_section(container, "backbone", &section, err));
    const bool images = json_unpack(section, IMAGES_FORMAT, "framing", &framing, "mean",
                                    &b->mean[0], &b->mean[1], &b->mean[2], "deviation",
                                    &b->deviation[0], &b->deviation[1], &b->deviation[2]) == 0;
    if ((images && !few_framing_read(framing, &b->framing)) ||
        json_unpack(section, "{ss ss ss}", "name", &name, "licence", &licence, "digest", &digest))
        return few_fail(err, FEW_ERR_DATA, "section 'backbone' is damaged");
    b->digest = strtoull(digest, NULL, 16);
    b->name = few_arena_text(&b->arena, name, strlen(name));
    b->licence = few_arena_text(&b->arena, licence, strlen(licence));
    if (!b->name || !b->licence) return few_no_memory(err);
    if (few_container_has(container, NET_SECTION))
        FEW_TRY(few_net_load(container, NET_SECTION, &b->resnet, err));
    else if (few_container_has(container, "transformer"))
        FEW_TRY(few_transformer_load(container, &b->transformer, err));
    if (!images) FEW_TRY(few_wordpiece_load(container, &b->wordpiece, err));
    return few_backbone_complete(b, err);
}

few_status few_backbone_load(const few_container *container, few_backbone **out, few_error *err) {
    *out = few_backbone_new();
    const few_status status = *out ? unpack(container, *out, err) : few_no_memory(err);
    if (status == FEW_OK) return FEW_OK;
    few_backbone_release(*out);
    *out = NULL;
    return status;
}
