// A stored forest's indices are checked as it is loaded.
#include <string.h>

#include "net/fixed.h"
#include "support/testing.h"

enum { TREES = 2, NODES = 6 };

typedef struct {
    float roots[TREES];
    few_stored_node nodes[NODES];
} forest;

// A tree of two splits, and a lone leaf.
static const forest sound = {
    {0, 5}, {{0, 0.5f, 1}, {-1, 0, 0}, {3, 0.5f, 3}, {-1, 0, 1}, {-1, 0, 0}, {-1, 0, 1}}};

static few_status reload(const forest *f, few_error *err) {
    few_settings *settings =
        SETTINGS("network", "[forest: {inputs: 4, outputs: 2, trees: 2, nodes: 6, leaves: 2}]");
    few_net *net = NULL, *loaded = NULL;
    if (few_net_new(settings, (few_input_form){{1, 1, 4}}, 2, 0, &net, err) != FEW_OK) fail();
    memcpy(net->weights + net->layers[1].parameters[FEW_BIAS].offset, f->roots, sizeof f->roots);
    memcpy(net->weights + net->layers[1].parameters[FEW_RUNNING].offset, f->nodes, sizeof f->nodes);
    few_container *container = few_container_new();
    few_status status = few_net_save(net, "net", container, err);
    if (status == FEW_OK) status = few_net_load(container, "net", &loaded, err);
    few_container_free(container);
    few_net_free(loaded);
    few_net_free(net);
    few_settings_free(settings);
    return status;
}

TEST(a_node_that_leads_astray_is_refused) {
    static const struct {
        size_t node;
        float column, next;
    } changes[] = {
        {0, 4, 1},  {0, 0.5f, 1}, {0, -2, 1}, // No such column.
        {2, 3, 5},  {2, 3, 1e7f},             // No such children.
        {2, 3, 2},  {2, 3, 0},                // A loop.
        {1, 0, 3},                            // Two parents.
        {2, -1, 0},                           // No parent.
        {1, -1, 2}, {1, -1, -1},              // No such votes.
    };
    few_error err;
    EXPECT_OK(reload(&sound, &err));
    for (size_t i = 0; i < FEW_COUNT(changes); i++) {
        forest f = sound;
        f.nodes[changes[i].node] = (few_stored_node){changes[i].column, 0, changes[i].next};
        EXPECT_FAILURE(reload(&f, &err), FEW_ERR_DATA, "forest is damaged");
    }
}

TEST(a_root_that_starts_no_tree_of_its_own_is_refused) {
    static const float roots[] = {-1, 0, 2, 4.5f, NODES};
    few_error err;
    for (size_t i = 0; i < FEW_COUNT(roots); i++) {
        forest f = sound;
        f.roots[1] = roots[i];
        EXPECT_FAILURE(reload(&f, &err), FEW_ERR_DATA, "forest is damaged");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_that_leads_astray_is_refused),
        cmocka_unit_test(a_root_that_starts_no_tree_of_its_own_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
