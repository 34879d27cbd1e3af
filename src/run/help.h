// What --help shares with the other forms of the manual.
#pragma once
#include "run/commands.h"

#define FEW_PURPOSE "train a classifier from a few hundred labelled examples"
#define FEW_STUDY_NAMES "theory synthetic linear lecture table1 table2"
#define FEW_OPERANDS_HELP                                                                          \
    "DATA is a folder of images, a table, a text file, arrays or an archive.\n"                    \
    "RUN is a run's folder, or a model file.\n"                                                    \
    "STUDY is one of: " FEW_STUDY_NAMES "."
#define FEW_VALUES_HELP                                                                            \
    "A value in brackets applies where neither a flag nor the recipe gives one.\n"                 \
    "--no-NAME turns a switch off."

typedef struct {
    const char *value; ///< What stands for the value: "N", or "" for a switch.
    char usage[256];   ///< "--epochs N"
    char text[1024];   ///< With the default.
} few_option_help;
few_option_help few_option_explain(const few_option *option);

/// `title` is NULL unless a new heading starts with this option.
typedef void few_option_writer(few_buffer *out, const char *title, const few_option *option);
void few_each_option(const few_command_type *command, few_option_writer *write, few_buffer *out);
