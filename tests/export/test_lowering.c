#include "io/export/program.h"
#include "net/layer.h"
#include "support/testing.h"

TEST(every_layer_has_steps) {
    for (size_t i = 0; few_layer_types[i]; i++)
        if (!few_layer_can_be_lowered(few_layer_types[i]->name))
            fail_msg("give '%s' a rule in src/io/export/lower_layers.c, and a case in "
                     "tests/export/export_cases.py",
                     few_layer_types[i]->name);
    assert_false(few_layer_can_be_lowered("attention"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_layer_has_steps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
