// What predicts: preprocessing, and networks whose logits are averaged.
#pragma once
#include "assess/metrics.h"
#include "data/encoder.h"
#include "model/certificate.h"
#include "model/trust.h"
#include "net/net.h"

enum { FEW_MAX_NETS = 256 };

/// Sorted, without repeats.
typedef struct {
    const uint64_t *values;
    size_t count;
} few_hashes;

struct few_model {
    few_arena arena;
    json_t *classes; ///< Names, as from few_json_text().
    json_t *schema;  ///< The training data's. NULL if it came from memory.
    few_encoder *encoder;
    few_net *nets[FEW_MAX_NETS];
    size_t net_count;
    unsigned mirrors[FEW_MAX_NETS]; ///< The axes that each may mirror; see poses.h.
    few_hashes samples, groups;     ///< All that had a say in the model.
    few_certificate certificate;
    few_trust trust;
};

/// "mirror", which sets the first network's mirrors.
extern const few_option few_mirror_options[];
few_status few_model_read_mirrors(few_model *model, const few_settings *settings, few_error *err);

/// Records that these rows shaped the model.
few_status few_model_remember(few_model *model, const few_dataset *dataset, few_rows rows,
                              few_error *err);
bool few_model_saw_sample(const few_model *model, const few_dataset *dataset, size_t row);
bool few_model_saw_group(const few_model *model, const few_dataset *dataset, size_t row);

/// True if several like it, trained side by side, would take too much memory and gain little.
bool few_model_is_large(const few_model *model);
/// True if novelty reads the inputs: they are sparse, or the representation only adds scores to
/// them.
bool few_model_views_inputs(const few_model *model);
/// What a view of trust reads; empty if the model lacks it. Features are the inputs, or else the
/// representations.
few_input_form few_model_view(const few_model *model, size_t view);
/// Sets trust.views from the rows that the model was trained on.
few_status few_model_fit_novelty(few_model *model, const few_dataset *dataset, few_rows rows,
                                 const few_settings *settings, const few_callbacks *calls,
                                 few_error *err);

/// Refuses rows that its preprocessing cannot take. The networks need not be trained yet.
few_status few_model_accepts(const few_model *model, const few_dataset *dataset, few_rows rows,
                             few_error *err);
/// Room for a row of each sample. What is NULL is not wanted.
typedef struct {
    float *logits;        ///< [classes], before calibration.
    float *probabilities; ///< [classes]. NaN for a sample so extreme that the network overflows.
    few_distances *distances; ///< Zeroed by the caller.
    bool *sets;               ///< [classes]
    few_advice *advice;
    float *representations; ///< [width]: what the head of the first network reads.
} few_predictions;

/// Fills `out` for readable rows, in memory that does not grow with their number.
few_status few_scorer_fill(few_scorer *scorer, const few_dataset *dataset, few_rows rows,
                           const few_callbacks *calls, const few_predictions *out, few_error *err);
/// Makes room in `out` for the probabilities, sets and advice of these rows, and fills it.
few_status few_scorer_decide(few_scorer *scorer, const few_dataset *dataset, few_rows rows,
                             const few_callbacks *calls, few_arena *arena, few_predictions *out,
                             few_error *err);
const few_rules *few_scorer_rules(const few_scorer *scorer);
/// Fills only probabilities[rows.count][classes].
few_status few_scorer_run(few_scorer *scorer, const few_dataset *dataset, few_rows rows,
                          const few_callbacks *calls, float *probabilities, few_error *err);
/// Fills z[rows.count][width] with what the head of the first network reads.
few_status few_scorer_represent(few_scorer *scorer, const few_dataset *dataset, few_rows rows,
                                const few_callbacks *calls, float *z, few_error *err);
/// Adds usable rows to the scorecard. `guesses`, one per row, may be NULL.
few_status few_scorer_mark(few_scorer *scorer, const few_dataset *dataset, few_rows rows,
                           const few_callbacks *calls, few_scorecard *card, few_guess *guesses,
                           few_error *err);
