// Tells what a run chose, and whether more labels would help: on the terminal, and on its page.
#pragma once
#include "report/page.h"
#include "run/context.h"

void few_say_choices(few_context *c);
void few_add_choices(const few_context *c, few_page *page);
void few_say_more_labels(few_context *c);
void few_add_more_labels(const few_context *c, few_page *page);
