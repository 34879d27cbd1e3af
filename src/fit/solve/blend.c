#include "fit/solve/blend.h"

#include <math.h>

enum { MAX_TERMS = FEW_MAX_EXPERTS + 1, NEWTON_STEPS = 20, SWEEPS = 50 };
static const double prior_stiffness = 4, lone_firmness = 0.3;
static const double least_share = 1e-3; // Of its start: so a useless expert still breaks ties.

// The prior's factor is the last term.
typedef struct {
    const few_problem *p;
    const few_blend_fit *blend;
    size_t terms;
    double start[MAX_TERMS], stiffness[MAX_TERMS];
} objective;

typedef struct {
    double at[MAX_TERMS], value, loss, error;
    double gradient[MAX_TERMS], hessian[MAX_TERMS][MAX_TERMS];
} point;

static float term_of(const objective *o, size_t term, size_t position, size_t c) {
    if (term + 1 == o->terms) return o->p->log_shares[c];
    return o->blend->scores[term][position * o->p->classes + c];
}

static void add_row(const objective *o, size_t position, point *x) {
    const few_problem *p = o->p;
    const size_t label = (size_t)p->labels[p->judged[position]], terms = o->terms;
    double *logits = p->spare, total = 0, means[MAX_TERMS] = {0}, both[MAX_TERMS][MAX_TERMS] = {0};
    size_t top = 0;
    for (size_t c = 0; c < p->classes; c++) {
        logits[c] = 0;
        for (size_t t = 0; t < terms; t++) logits[c] += x->at[t] * term_of(o, t, position, c);
        top = logits[c] > logits[top] ? c : top;
    }
    for (size_t c = 0; c < p->classes; c++) {
        const double chance = c == top ? 1 : expf((float)(logits[c] - logits[top]));
        total += chance;
        for (size_t t = 0; t < terms; t++) {
            const double part = chance * term_of(o, t, position, c);
            means[t] += part;
            for (size_t u = 0; u <= t; u++) both[t][u] += part * term_of(o, u, position, c);
        }
    }
    const double weight = p->weights[label];
    x->loss += weight * (logf((float)total) + logits[top] - logits[label]);
    x->error += top == label ? 0 : weight;
    for (size_t t = 0; t < terms; t++) {
        means[t] /= total;
        x->gradient[t] += weight * (means[t] - term_of(o, t, position, label));
        for (size_t u = 0; u <= t; u++)
            x->hessian[t][u] += weight * (both[t][u] / total - means[t] * means[u]);
    }
}

static point evaluate(const objective *o, const double *at) {
    point x = {0};
    for (size_t t = 0; t < o->terms; t++) x.at[t] = at[t];
    for (size_t i = 0; i < few_judged_count(o->p); i++) add_row(o, i, &x);
    x.value = x.loss;
    for (size_t t = 0; t < o->terms; t++) {
        const double away = at[t] - o->start[t];
        x.value += o->stiffness[t] * away * away / 2;
        x.gradient[t] += o->stiffness[t] * away;
        x.hessian[t][t] += o->stiffness[t];
        for (size_t u = 0; u < t; u++) x.hessian[u][t] = x.hessian[t][u];
    }
    return x;
}

// Minimises the quadratic model, one factor at a time, within their bounds. Returns its gain.
static double newton_step(const objective *o, const point *x, double *step) {
    for (size_t sweep = 0; sweep < SWEEPS; sweep++)
        for (size_t t = 0; t < o->terms; t++) {
            double slope = x->gradient[t];
            for (size_t u = 0; u < o->terms; u++) slope += x->hessian[t][u] * step[u];
            step[t] -= slope / x->hessian[t][t];
            if (t + 1 < o->terms) step[t] = fmax(step[t], least_share * o->start[t] - x->at[t]);
        }
    double gain = 0;
    for (size_t t = 0; t < o->terms; t++) gain -= x->gradient[t] * step[t] / 2;
    return gain;
}

void few_fit_blend(const few_problem *p, double firmness, few_blend_fit *blend) {
    const size_t count = blend->count;
    objective o = {p, blend, count + 1};
    for (size_t e = 0; e < count; e++) {
        o.start[e] = blend->factors[e];
        o.stiffness[e] = firmness / (o.start[e] * o.start[e]);
    }
    o.start[count] = blend->prior;
    o.stiffness[count] = prior_stiffness;
    point x = evaluate(&o, o.start);
    for (size_t n = 0; n < NEWTON_STEPS; n++) {
        double step[MAX_TERMS] = {0}, at[MAX_TERMS];
        if (!(newton_step(&o, &x, step) > 0.01)) break;
        for (size_t halvings = 0; halvings < 8; halvings++) {
            for (size_t t = 0; t < o.terms; t++) at[t] = x.at[t] + ldexp(step[t], -(int)halvings);
            const point next = evaluate(&o, at);
            if (!(next.value < x.value)) continue;
            x = next;
            break;
        }
    }
    double weight = 0;
    for (size_t i = 0; i < few_judged_count(p); i++) weight += p->weights[p->labels[p->judged[i]]];
    for (size_t e = 0; e < count; e++) blend->factors[e] = x.at[e];
    blend->prior = x.at[count];
    blend->loss = x.loss;
    blend->error = weight > 0 ? x.error / weight : 0;
}

void few_blend_logits(const few_problem *p, const few_blend_fit *blend, size_t position,
                      float *logits) {
    for (size_t c = 0; c < p->classes; c++) {
        double sum = blend->prior * p->log_shares[c];
        for (size_t e = 0; e < blend->count; e++)
            sum += blend->factors[e] * blend->scores[e][position * p->classes + c];
        logits[c] = (float)sum;
    }
}

// ---- Contests

few_status few_contest_open(few_contest *contest, few_arena *arena, few_error *err) {
    const size_t size = few_judged_count(contest->problem) * contest->problem->classes;
    FEW_NEW(arena, contest->scores[0], size, err);
    FEW_NEW(arena, contest->scores[1], size, err);
    return FEW_OK;
}

few_status few_contest_try(few_contest *contest, few_error *err) {
    FEW_TRY(few_problem_pause(contest->problem, err));
    FEW_TRY(contest->attempt(contest->context, contest, err));
    few_blend_fit fit = {1, {contest->scores[contest->slot]}, {contest->usual}};
    few_fit_blend(contest->problem, lone_firmness, &fit);
    contest->won =
        !contest->attempts++ || fit.loss + contest->handicap < 0.999 * contest->best.loss - 0.1;
    if (!contest->won) return FEW_OK;
    contest->best = fit;
    contest->slot = !contest->slot;
    return FEW_OK;
}

few_status few_contest_walk(few_contest *contest, double *setting, double factor, size_t steps,
                            few_error *err) {
    const double start = *setting, factors[] = {factor, 1 / factor};
    for (size_t way = 0; way < 2 && *setting == start; way++)
        for (size_t step = 0; step < steps; step++) {
            const double before = *setting;
            *setting *= factors[way];
            FEW_TRY(few_contest_try(contest, err));
            if (contest->won) continue;
            *setting = before;
            break;
        }
    return FEW_OK;
}
