// Tells what a run chose, and whether more labels would help: on the terminal, and on its page.
#pragma once
#include "report/page.h"
#include "run/context.h"

/// Sets the report's "backbone", if the model has one. If one would likely help, says so.
few_status few_describe_backbone(few_context *c, few_error *err);
void few_say_choices(few_context *c);
void few_add_choices(const few_context *c, few_page *page);
void few_say_more_labels(few_context *c);
void few_add_more_labels(const few_context *c, few_page *page);
