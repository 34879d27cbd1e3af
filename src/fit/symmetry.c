#include "fit/symmetry.h"

#include <math.h>
#include <stdlib.h>

// A change holds if `needed` of the lead survives. Where the lead is small, `usual` has a say, and
// where there is none, `blind` stands in: a wrong mirror costs far more than a missed one.
// A pilot leans on the commoner polarity even where both occur, so negatives need little.
static const struct {
    double needed, usual, blind;
} bars[FEW_PROBES] = {[FEW_MIRRORED] = {0.85, 1, 0},  [FEW_UPSIDE_DOWN] = {0.85, 0.5, 0},
                      [FEW_TURNED] = {0.85, 0.5, 0},  [FEW_RETONED] = {0.7, 0.9, 1},
                      [FEW_TINTED] = {0.8, 0.9, 1},   [FEW_RECOLOURED] = {0.8, 0.5, 0},
                      [FEW_NEGATIVE] = {0.25, 0.2, 0}};

bool few_probe_applies(few_probe probe, few_shape shape) {
    if (probe == FEW_TURNED) return shape.height == shape.width;
    return shape.channels == 3 || (probe != FEW_TINTED && probe != FEW_RECOLOURED);
}

few_picture few_probe_picture(few_probe probe, size_t sample, float mean_tone) {
    few_picture picture = few_unchanged_picture();
    const double sign = sample & 1 ? 1 : -1, other = sample & 2 ? 1 : -1;
    picture.fills_with_edge = true;
    switch (probe) {
    case FEW_MIRRORED: few_picture_mirror(&picture, 1); break;
    case FEW_UPSIDE_DOWN: few_picture_mirror(&picture, 2); break;
    case FEW_TURNED: few_picture_rotate(&picture, 90 * sign); break;
    case FEW_RETONED:
        few_picture_contrast(&picture, 1 + 0.25 * sign, mean_tone);
        few_picture_contrast(&picture, 1 + 0.25 * other, 0);
        break;
    case FEW_TINTED: few_picture_hue(&picture, 15 * sign); break;
    case FEW_RECOLOURED: few_picture_hue(&picture, 120 * sign); break;
    default: few_picture_contrast(&picture, -1, 0.5); break;
    }
    return picture;
}

// Sums over the samples of one class, or of all: of the lead over chance, and of its loss.
typedef struct {
    double count, lead, lead_squares, loss, loss_squares;
} tally;

static void add(tally *t, double lead, double loss) {
    *t = (tally){t->count + 1, t->lead + lead, t->lead_squares + lead * lead, t->loss + loss,
                 t->loss_squares + loss * loss};
}

static double deviation_of_sum(double count, double sum, double squares) {
    return count < 2 ? 1 : sqrt(fmax(squares - sum * sum / count, 0) * count / (count - 1));
}

// Two mirror-image classes among many hardly move the total, but lose all of their own lead.
static const char *find_victim(const few_dataset *dataset, const tally *classes) {
    for (size_t c = 0; c < dataset->class_count; c++) {
        const tally *t = &classes[c];
        if (t->count >= 4 && t->lead > 0 && t->loss > 0.8 * t->lead &&
            t->loss > 4 * deviation_of_sum(t->count, t->loss, t->loss_squares))
            return dataset->classes[c];
    }
    return NULL;
}

static few_symmetry test(const few_dataset *dataset, few_rows rows, few_marks plain,
                         few_marks changed, few_probe probe, const double *shares, tally *classes) {
    tally all = {0};
    for (size_t c = 0; c < dataset->class_count; c++) classes[c] = all;
    for (size_t i = 0; i < rows.count; i++) {
        const size_t row = rows.index[i];
        const int32_t label = dataset->labels[row];
        const double lead = plain.of[row] - shares[label], loss = plain.of[row] - changed.of[row];
        if (isnan(loss)) continue;
        add(&all, lead, loss);
        add(&classes[label], lead, loss);
    }
    const double doubt = deviation_of_sum(all.count, all.lead, all.lead_squares) + 1e-9;
    const double lead = fmax(all.lead, 0);
    const bool clear = lead > 2 * doubt;
    const double kept = clear
                            ? (lead - all.loss + 2 * doubt * bars[probe].usual) / (lead + 2 * doubt)
                            : bars[probe].blind;
    const bool harms =
        !clear && all.loss > 2 * deviation_of_sum(all.count, all.loss, all.loss_squares);
    const char *victim = find_victim(dataset, classes);
    const double measured = clear ? 1 - all.loss / lead : NAN, needed = bars[probe].needed;
    return (few_symmetry){kept >= needed && !victim && !harms, kept < needed && measured >= needed,
                          measured, victim};
}

few_status few_test_symmetries(const few_dataset *dataset, few_rows rows, const few_marks *marks,
                               few_symmetry out[FEW_PROBES], few_error *err) {
    double *shares = few_class_shares(dataset, rows);
    tally *classes = calloc(dataset->class_count, sizeof *classes);
    const few_status status = shares && classes ? FEW_OK : few_no_memory(err);
    for (int probe = 0; status == FEW_OK && probe < FEW_PROBES; probe++)
        out[probe] =
            test(dataset, rows, marks[0], marks[1 + probe], (few_probe)probe, shares, classes);
    free(shares);
    free(classes);
    return status;
}
