// Chooses how to train on images from scratch. Pilots find the changes that keep an image's class,
// and whether FC_Reg helps; the budget settles the network and the schedule.
#include <math.h>
#include <string.h>

#include "fit/folds.h"
#include "fit/image_budget.h"
#include "fit/pilots.h"
#include "fit/recipe.h"
#include "train/trainer.h"

static const struct {
    const char *weight, *power;
} challengers[] = {{"0.003", "0.5"}, {"0.03", "0.5"}, {"0.003", "1"}};
enum { CHALLENGERS = FEW_COUNT(challengers), PILOTS = 3 + CHALLENGERS, QUICK_FOLDS = 3 };

static const struct {
    const char *name, *strokes, *other, *other_long;
} distortions[] = {{"elastic", "0.05", "0", "0"}, {"thickness", "0.9", "0", "0"},
                   {"shear", "12", "0", "0"},     {"rotate", "10", "5", "8"},
                   {"cutout", "0.3", "0", "0"},   {"stretch", "0.15", "0.15", "0.25"},
                   {"zoom", "0", "0", "0.15"}};

// Of the run's work. Beyond `normal`, pilots learn nothing more.
static const double pilots_share = 0.06;
static const double kept_by_writing = 0.5;
// Telling turns apart slows learning at first, and pays from about this many samples drawn.
static const double samples_for_turns = 7e4;

// From this many, one long training beats six short ones, and the folds get this share of its
// length.
static const double samples_for_one = 2e5, short_folds = 0.2;

typedef struct {
    few_choice base;
    const few_dataset *dataset;
    few_marks plain[1 + FEW_PROBES];
    few_marks regularised[CHALLENGERS];
    size_t finalist; ///< CHALLENGERS if none beat the plain pilot in the first round.
    few_sizing sizing;
    bool quick;
    double fold_work; ///< In trainings on all the rows.
} evidence;

// ---- From the evidence to settings

static few_status explain(const few_draft *draft, const char *what, const char *chosen,
                          const char *change, few_symmetry s, few_error *err) {
    if (s.victim)
        return few_draft_explain(draft, err, what, chosen,
                                 "%s, a pilot network lost the class '%.100s'", change, s.victim);
    if (isnan(s.kept))
        return few_draft_explain(draft, err, what, chosen,
                                 "the usual choice, as a pilot network learnt too little to tell");
    return few_draft_explain(draft, err, what, chosen,
                             "%s, a pilot network kept %.0f%% of its lead over chance", change,
                             100 * fmin(fmax(s.kept, 0), 1));
}

static few_status decide(const few_draft *draft, const char *name, const char *value,
                         const char *change, few_symmetry s, few_error *err) {
    if (few_draft_is_given(draft, name)) return FEW_OK;
    FEW_TRY(few_draft_set(draft, err, name, "%s", value));
    return explain(draft, name, strcmp(value, "0") == 0 ? "off" : value, change, s, err);
}

static bool is_set_to(const few_draft *draft, const char *name, const char *value) {
    const few_setting *setting = few_settings_find(draft->settings, name);
    return setting && strcmp(setting->value, value) == 0;
}

static bool has_upright(const evidence *e, const few_symmetry *s, const few_draft *draft) {
    return !is_set_to(draft, "flip", "both") && !s[FEW_TURNED].holds &&
           !few_draft_is_given(draft, "turn") && few_area(e->dataset->shape) > 1;
}

static few_status apply_shapes(const evidence *e, const few_symmetry *s, const few_draft *draft,
                               few_error *err) {
    static const char *const flips[] = {"none", "horizontal", "vertical", "both"};
    const bool down = s[FEW_UPSIDE_DOWN].holds;
    FEW_TRY(decide(draft, "flip", flips[s[FEW_MIRRORED].holds + 2 * down],
                   down ? "upside down" : "mirrored", s[down ? FEW_UPSIDE_DOWN : FEW_MIRRORED],
                   err));
    FEW_TRY(few_draft_set(draft, err, "mirror", "%s",
                          few_settings_find(draft->settings, "flip")->value));
    if (few_probe_applies(FEW_TURNED, e->dataset->shape))
        FEW_TRY(decide(draft, "turn", s[FEW_TURNED].holds ? "1" : "0", "on its side", s[FEW_TURNED],
                       err));

    // Writing bends, slants and thickens, which harms other pictures. A mirror spoils most of it.
    const bool strokes = s[FEW_MIRRORED].kept < kept_by_writing;
    for (size_t i = 0; i < FEW_COUNT(distortions); i++) {
        const char *other =
            e->sizing.samples < samples_for_one ? distortions[i].other : distortions[i].other_long;
        FEW_TRY(few_draft_set(draft, err, distortions[i].name, "%s",
                              strokes ? distortions[i].strokes : other));
    }
    if (e->quick) FEW_TRY(few_draft_set(draft, err, "cutout", "0")); // It slows learning.
    FEW_TRY(explain(draft, "distortions", strokes ? "as for writing" : "mild", "mirrored",
                    (few_symmetry){.kept = s[FEW_MIRRORED].kept}, err));

    const bool turns = has_upright(e, s, draft) && e->sizing.samples >= samples_for_turns;
    FEW_TRY(few_draft_set(draft, err, "head", turns ? "turns" : "softmax"));
    if (!turns || few_draft_is_given(draft, "head")) return FEW_OK;
    return few_draft_explain(
        draft, err, "head", "turns",
        "the images have an upright, and the schedule is long enough to learn it too");
}

static few_status apply_colours(const evidence *e, const few_symmetry *s, const few_draft *draft,
                                few_error *err) {
    const char *strength = s[FEW_NEGATIVE].holds ? "0.6" : "0.3";
    FEW_TRY(decide(draft, "colour", s[FEW_RETONED].holds ? strength : "0.1", "brighter or darker",
                   s[FEW_RETONED], err));
    FEW_TRY(decide(draft, "invert", s[FEW_NEGATIVE].holds ? "0.5" : "0", "on negatives",
                   s[FEW_NEGATIVE], err));
    if (!few_probe_applies(FEW_TINTED, e->dataset->shape)) return FEW_OK;
    if (s[FEW_NEGATIVE].holds) // Which have the opposite hue.
        return decide(draft, "hue", "180", "on negatives", s[FEW_NEGATIVE], err);
    if (s[FEW_RECOLOURED].holds)
        return decide(draft, "hue", "180", "in other colours", s[FEW_RECOLOURED], err);
    return decide(draft, "hue", s[FEW_TINTED].holds ? "15" : "0", "tinted", s[FEW_TINTED], err);
}

static bool searches_fc_reg(const evidence *e, const few_draft *draft) {
    return !e->quick && !few_draft_is_given(draft, "fc-reg") &&
           !few_draft_is_given(draft, "method");
}

// The finalist was picked as the best of three, so it has to win by a clear margin.
static few_status apply_fc_reg(const evidence *e, few_rows rows, const few_draft *draft,
                               few_error *err) {
    if (!searches_fc_reg(e, draft)) return FEW_OK;
    FEW_TRY(few_draft_set(draft, err, "fc-reg", "0"));
    if (e->finalist == CHALLENGERS)
        return few_draft_explain(draft, err, "fc-reg", "off",
                                 "none of %d settings lowered a pilot's held-out loss",
                                 CHALLENGERS);
    few_gain gain;
    FEW_TRY(few_marks_gain(e->dataset, rows, e->plain[0], e->regularised[e->finalist], &gain, err));
    const char *weight = challengers[e->finalist].weight, *power = challengers[e->finalist].power;
    const bool helps = gain.mean > 2.5 * gain.error;
    if (helps) FEW_TRY(few_draft_set(draft, err, "fc-reg", "%s", weight));
    if (helps) FEW_TRY(few_draft_set(draft, err, "fc-reg-power", "%s", power));
    return few_draft_explain(draft, err, "fc-reg", helps ? weight : "off",
                             "the best of %d settings (lambda %s, p %s) changed a pilot's held-out "
                             "loss by %+.3f, give or take %.3f",
                             CHALLENGERS, weight, power, -gain.mean, gain.error);
}

static few_status apply(const few_choice *choice, few_rows rows, const few_draft *draft,
                        few_error *err) {
    const evidence *e = (const evidence *)choice;
    few_symmetry symmetries[FEW_PROBES];
    FEW_TRY(few_test_symmetries(e->dataset, rows, e->plain, symmetries, err));
    FEW_TRY(apply_shapes(e, symmetries, draft, err));
    FEW_TRY(apply_colours(e, symmetries, draft, err));
    return apply_fc_reg(e, rows, draft, err);
}

// ---- Gathering the evidence

typedef struct {
    const few_question *question;
    few_halves halves;
    few_settings plain, regularised[CHALLENGERS];
} trials;

// A pilot takes none of the user's techniques, and so meets none of the changes that it is to
// judge.
static few_status draft_pilot(trials *t, double work, size_t classes, few_error *err) {
    const few_question *q = t->question;
    FEW_TRY(few_recipe_read("auto-image", q->table, &t->plain, err));
    static const char *const shared[] = {"seed", "device"};
    for (size_t i = 0; i < FEW_COUNT(shared); i++) {
        const few_setting *given = few_settings_find(q->flags, shared[i]);
        if (given) FEW_TRY(few_settings_set(&t->plain, given->name, given->value, err));
    }
    few_sizing sizing;
    FEW_TRY(few_size_network(&(few_draft){.settings = &t->plain}, q->dataset->shape,
                             t->halves.halves[0].count, classes, work, &sizing, err));
    for (size_t c = 0; c < CHALLENGERS; c++) {
        const few_draft own = {q->flags, &t->regularised[c]};
        const few_setting *power = few_settings_find(q->flags, "fc-reg-power");
        FEW_TRY(few_settings_merge(own.settings, &t->plain, err));
        FEW_TRY(few_settings_set(own.settings, "fc-reg", challengers[c].weight, err));
        FEW_TRY(few_settings_set(own.settings, "fc-reg-power",
                                 power ? power->value : challengers[c].power, err));
    }
    return FEW_OK;
}

static few_status pick_finalist(const trials *t, evidence *e, few_error *err) {
    double best = 0;
    for (size_t c = 0; c < CHALLENGERS; c++) {
        few_gain gain;
        FEW_TRY(few_marks_gain(e->dataset, t->halves.halves[0], e->plain[0], e->regularised[c],
                               &gain, err));
        if (gain.mean <= best) continue;
        best = gain.mean;
        e->finalist = c;
    }
    return FEW_OK;
}

// Every setting of FC_Reg meets the plain pilot on one half, and only the best goes on to the
// other.
static few_status race(trials *t, bool with_fc_reg, evidence *e, few_error *err) {
    const few_runner *runner = t->question->runner;
    few_pilot pilots[1 + CHALLENGERS] = {{&t->plain, 0, true, e->plain}};
    for (size_t c = 0; c < CHALLENGERS; c++)
        pilots[1 + c] = (few_pilot){&t->regularised[c], 0, false, &e->regularised[c]};
    FEW_TRY(
        few_run_pilots(&t->halves, pilots, with_fc_reg ? 1 + CHALLENGERS : 1, false, runner, err));
    FEW_TRY(pick_finalist(t, e, err));
    const bool has_finalist = e->finalist < CHALLENGERS;
    if (has_finalist) pilots[1] = pilots[1 + e->finalist];
    pilots[0].half = pilots[1].half = 1;
    return few_run_pilots(&t->halves, pilots, 1 + has_finalist, false, runner, err);
}

static few_status gather(trials *t, const few_draft *draft, double work, size_t classes,
                         evidence *e, few_error *err) {
    const few_question *q = t->question;
    few_training_plan plan = {0};
    FEW_TRY(few_options_read(few_training_plan_options, draft->settings, &plan, err));
    FEW_TRY(few_marks_new(q->dataset, 1 + FEW_PROBES, q->arena, e->plain, err));
    FEW_TRY(few_marks_new(q->dataset, CHALLENGERS, q->arena, e->regularised, err));
    FEW_TRY(few_halve(q->dataset, q->rows, plan.seed, q->arena, &t->halves, err));
    if (!t->halves.halves[0].count) return FEW_OK;
    FEW_TRY(draft_pilot(t, work / (searches_fc_reg(e, draft) ? PILOTS : 2), classes, err));
    return race(t, searches_fc_reg(e, draft), e, err);
}

// ---- Spending the rest of the budget

// A head for turns gains from a longer schedule what other networks gain from an ensemble.
static few_status concentrate(evidence *e, const few_question *q, const few_draft *draft,
                              double work, size_t classes, few_error *err) {
    const size_t count = q->rows.count;
    FEW_TRY(apply(&e->base, q->rows, &(few_draft){draft->flags, draft->settings}, err));
    const double ratio = (1 + e->fold_work) / (1 + short_folds * e->fold_work);
    // The samples drawn grow as the square root of the work.
    if (!is_set_to(draft, "head", "turns") || e->quick || few_draft_is_given(draft, "epochs") ||
        few_draft_is_given(draft, "ensemble") || e->sizing.samples * sqrt(ratio) < samples_for_one)
        return FEW_OK;
    FEW_TRY(few_draft_set(draft, err, "ensemble", "false"));
    FEW_TRY(few_draft_set(draft, err, "fold-length", "%g", short_folds));
    return few_size_network(draft, q->dataset->shape, count, classes, ratio * work, &e->sizing,
                            err);
}

// So little work must go to fewer trainings, and to a model that is quick to run too.
static few_status hurry(evidence *e, const few_draft *draft, few_error *err) {
    e->quick = true;
    FEW_TRY(few_draft_set(draft, err, "folds", "%d", QUICK_FOLDS));
    FEW_TRY(few_draft_set(draft, err, "learning-curve", "false"));
    return few_draft_set(draft, err, "ensemble", "false");
}

static few_status explain_size(const evidence *e, size_t count, const few_draft *draft,
                               few_error *err) {
    if (few_draft_is_given(draft, "network") || few_draft_is_given(draft, "epochs")) return FEW_OK;
    char chosen[96];
    few_format(chosen, sizeof chosen, "%zu parameters at %zu pixels, for %.0f epochs",
               e->sizing.parameters, e->sizing.side, e->sizing.samples / (double)count);
    return few_draft_explain(draft, err, "network", chosen,
                             "what the effort allows for %zu images of this size", count);
}

few_status few_choose_for_images(const few_question *q, const few_draft *draft,
                                 const few_choice **out, few_error *err) {
    const few_shape shape = q->dataset->shape;
    const size_t count = q->rows.count, classes = few_max(q->dataset->class_count, 2);
    if (!count) return FEW_OK;
    int effort = FEW_NORMAL;
    evidence *e = NULL;
    FEW_TRY(few_options_read(few_effort_options, draft->settings, &effort, err));
    FEW_NEW(q->arena, e, 1, err);
    *e = (evidence){{q->flags, apply}, q->dataset, .finalist = CHALLENGERS};
    *out = &e->base;

    if (effort == FEW_QUICK) FEW_TRY(hurry(e, draft, err));
    e->fold_work = few_fold_work(count, e->quick ? QUICK_FOLDS : FEW_USUAL_FOLDS, !e->quick);
    const double trainings = 1 + e->fold_work;
    const double work =
        few_image_budget((few_effort)effort, count, shape) * (1 - pilots_share) / trainings;
    FEW_TRY(few_size_network(draft, shape, count, classes, work, &e->sizing, err));
    // A schedule that the user cut short cuts the pilots short too.
    const double spent =
        fmin(trainings * e->sizing.work, few_image_budget(FEW_NORMAL, count, shape));
    trials t = {q};
    const few_status status = gather(&t, draft, pilots_share * spent, classes, e, err);
    few_arena_release(&t.plain.arena);
    for (size_t c = 0; c < CHALLENGERS; c++) few_arena_release(&t.regularised[c].arena);
    FEW_TRY(status);
    FEW_TRY(concentrate(e, q, draft, work, classes, err));
    return explain_size(e, count, draft, err);
}
