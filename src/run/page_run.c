// A run's page: its order, its verdict, and the sections that are plain text.
#include <math.h>
#include <string.h>

#include "fit/recipe.h"
#include "run/bounds.h"
#include "run/choices.h"
#include "run/pages.h"

void few_add_title(const char *what, const char *path, few_page *page) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/') end--;
    size_t start = end;
    while (start && path[start - 1] != '/') start--;
    few_page_title(page, "%s: %.*s", what, (int)(end - start), path + start);
}

static const json_t *weakest_class(const json_t *scores) {
    const json_t *classes = json_object_get(scores, "per_class"), *weakest = NULL;
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const json_t *row = json_array_get(classes, i);
        if (few_count(row, "n") && !(few_figure(row, "recall") >= few_figure(weakest, "recall")))
            weakest = row;
    }
    return weakest;
}

static few_tone weigh_against_guessing(const json_t *scores, few_buffer *text) {
    const double low = few_interval_percent(scores, 0), high = few_interval_percent(scores, 1);
    const double baseline = 100 * few_figure(scores, "majority_error");
    few_buffer_format(
        text,
        "Its error on new samples like these lies between %.1f%% and %.1f%%, with 95%% confidence. "
        "Always answering the commonest class would be wrong on %.1f%%, "
        "so %s.",
        low, high, baseline,
        high < baseline  ? "the model does better than that guess"
        : low > baseline ? "the model does worse than that guess"
                         : "this test does not show that the model beats that guess");
    return high < baseline ? FEW_GOOD : low > baseline ? FEW_BAD : FEW_CAUTION;
}

void few_say_leaks(size_t leaks, few_buffer *text) {
    if (leaks)
        few_buffer_format(text,
                          " The true error may be higher: %zu of the test samples copy a training "
                          "sample or share its group.",
                          leaks);
}

// True if any of them should temper a good result.
static bool add_caveats(const few_context *c, const json_t *scores, few_buffer *text) {
    const json_t *weakest = weakest_class(scores);
    const double recall = few_figure(weakest, "recall");
    const bool is_test = scores == json_object_get(c->report, "test");
    const size_t leaks = is_test ? json_array_size(json_object_get(c->audit, "leaks")) : 0;
    const size_t unseen = json_array_size(json_object_get(scores, "unseen_classes"));
    if (recall < 1)
        few_buffer_format(text, " Its weakest class is “%.200s”, of which it finds %.0f in %zu.",
                          few_word(weakest, "name"), recall * (double)few_count(weakest, "n"),
                          few_count(weakest, "n"));
    few_say_leaks(leaks, text);
    if (unseen)
        few_buffer_format(text,
                          " Training lacked %zu of the test data's classes, whose samples all "
                          "count as errors.",
                          unseen);
    return recall < 0.5 || leaks || unseen;
}

// The test's, or else those of cross-validation, or else NULL.
static const json_t *best_scores(const few_context *c) {
    const json_t *test = json_object_get(c->report, "test");
    return test ? test : json_object_get(c->report, "cv");
}

static void add_verdict(few_context *c, few_page *page) {
    const json_t *scores = best_scores(c), *cv = json_object_get(c->report, "cv");
    few_buffer text = {0};
    char headline[128] = "Nothing here measures the error on new data";
    few_tone tone = FEW_CAUTION;
    if (scores) {
        few_format(headline, sizeof headline,
                   scores == cv ? "Cross-validation is wrong on %.1f%% of %zu held-out samples"
                                : "The model is wrong on %.1f%% of %zu test samples",
                   100 * few_figure(scores, "error"), few_count(scores, "n"));
        tone = weigh_against_guessing(scores, &text);
        if (add_caveats(c, scores, &text) && tone == FEW_GOOD) tone = FEW_CAUTION;
        if (cv && scores != cv)
            few_buffer_format(&text,
                              " From the training samples alone, cross-validation estimated %.1f%% "
                              "(%.1f%% to %.1f%%).",
                              100 * few_figure(cv, "error"), few_interval_percent(cv, 0),
                              few_interval_percent(cv, 1));
    } else {
        few_buffer_format(&text,
                          "The model was not tested. It can learn its training samples by heart, "
                          "so doing well on them proves nothing. To measure it, train with --test "
                          "DATA, or run fewfit eval on labelled samples that it has not seen.");
    }
    if (*few_word(c->report, "cv_failure"))
        few_buffer_format(&text, " Cross-validation failed: %s.",
                          few_word(c->report, "cv_failure"));
    few_state_certificate(&c->model->certificate, " ", &text);
    if (!json_is_true(json_object_get(c->report, "finished")))
        few_buffer_format(&text, " Training was stopped after %zu of its %zu steps.",
                          few_count(c->report, "steps"), few_count(c->report, "total_steps"));
    page->body.failed |= text.failed;
    if (!text.failed) few_page_verdict(page, tone, headline, "%s", text.data);
    few_buffer_release(&text);
}

void few_add_findings_heading(size_t findings, few_page *page) {
    few_page_heading(page, "Checks of the data");
    few_page_text(page, "%s",
                  findings
                      ? "These deserve a look. fewfit check --json lists every sample concerned."
                      : "No faults were found, such as unreadable samples, duplicates or leaks.");
}

static few_status add_class_sizes(few_context *c, few_page *page, few_error *err) {
    json_t *classes = json_object_get(c->audit, "classes"), *size = NULL;
    const char *name = NULL, **names = NULL;
    double *sizes = NULL;
    size_t count = 0;
    FEW_NEW(&c->arena, names, json_object_size(classes), err);
    FEW_NEW(&c->arena, sizes, json_object_size(classes), err);
    json_object_foreach(classes, name, size) {
        names[count] = name;
        sizes[count++] = json_number_value(size);
    }
    few_page_plot(page, &(few_plot){"class-sizes", "Training samples in each class",
                                    .x = {.names = names, .name_count = count}, .y = {"Samples"},
                                    .sideways = count <= 20,
                                    .series = &(few_series){.mark = FEW_BARS, count, .y = sizes},
                                    .series_count = 1});
    return FEW_OK;
}

few_status few_add_settings(json_t *values, few_page *page, few_error *err) {
    few_buffer text = {0};
    few_status status = few_recipe_write(values, &text, err);
    if (status == FEW_OK) status = few_buffer_status(&text, err);
    if (status == FEW_OK) few_page_listing(page, "Every setting", text.data);
    few_buffer_release(&text);
    return status;
}

static few_status add_sections(few_context *c, const few_run_facts *facts, few_page *page,
                               few_error *err) {
    const json_t *report = c->report;
    few_add_title("Training report", facts->data, page);
    add_verdict(c, page);
    few_page_text(page, "The model learnt %zu classes from %zu samples.",
                  few_model_class_count(c->model), few_count(report, "n_train"));
    few_add_more_labels(c, page);
    FEW_TRY(few_add_learning_curves(c, page, err));
    if (c->test) FEW_TRY(few_add_scores(c, facts, page, err));
    few_add_trust(c, best_scores(c), page);
    if (c->test) FEW_TRY(few_add_mistakes(c, facts, page, err));
    FEW_TRY(few_add_suspects(c, page, err));
    FEW_TRY(few_add_augmented(c, facts->train, page, err));
    const json_t *warnings = json_object_get(c->audit, "warnings");
    few_add_findings_heading(json_array_size(warnings), page);
    for (size_t i = 0; i < json_array_size(warnings); i++)
        few_page_item(page, "%s", json_string_value(json_array_get(warnings, i)));
    FEW_TRY(add_class_sizes(c, page, err));
    FEW_TRY(few_add_spectrum_history(c, json_object_get(report, "spectrum_history"), page, err));
    few_add_choices(c, page);
    few_page_heading(page, "Settings");
    few_page_text(page,
                  "fewfit " FEW_VERSION
                  " fitted %zu network%s of %zu parameters, starting from the "
                  "recipe %s. recipe.yaml holds the same settings, ready for --recipe.",
                  c->model->net_count, c->model->net_count > 1 ? "s" : "",
                  few_count(report, "parameters"), few_word(report, "recipe"));
    FEW_TRY(few_add_settings(c->recipe, page, err));
    return few_page_save(page, c->folder.path, err);
}

few_status few_write_run_page(few_context *c, const few_run_facts *facts, few_error *err) {
    few_page page = {.name = FEW_REPORT_PAGE};
    const few_status status = add_sections(c, facts, &page, err);
    few_page_release(&page);
    return status;
}
