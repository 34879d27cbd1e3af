// The manual page, shell completions and a description in JSON, from the tables of commands and
// options.
#include <string.h>

#include "run/help.h"
#include "train/methods.h"

// The words that may follow an option, between blanks.
static void write_words(few_buffer *out, const few_option *option) {
    const char *(*name_at)(size_t) = strcmp(option->name, "recipe") == 0   ? few_recipe_name
                                     : strcmp(option->name, "method") == 0 ? few_method_name
                                                                           : NULL;
    for (size_t i = 0; name_at && name_at(i); i++)
        few_buffer_format(out, "%s%s", i ? " " : "", name_at(i));
    for (const char *c = option->type == FEW_OPTION_CHOICE ? option->choices : ""; *c; c++)
        few_buffer_append(out, *c == '|' ? " " : c, 1);
}

// ---- man

static void write_roff(few_buffer *out, const char *start, const char *text) {
    few_buffer_format(out, "%s", start);
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                                             : NULL;
        few_buffer_append(out, escape ? escape : text, escape ? strlen(escape) : 1);
    }
    few_buffer_append(out, "\n", 1);
}

static void write_man_option(few_buffer *out, const char *title, const few_option *option) {
    const few_option_help help = few_option_explain(option);
    if (title && strcmp(title, "Options") != 0) write_roff(out, ".SS ", title);
    write_roff(out, ".TP\n.B ", help.usage);
    write_roff(out, "\\&", help.text);
}

static void write_man(few_buffer *out) {
    few_buffer_format(out, ".TH FEWFIT 1 \"\" \"fewfit " FEW_VERSION "\"\n.SH NAME\n"
                           "fewfit \\- " FEW_PURPOSE "\n.SH SYNOPSIS\n.nf\n");
    for (const few_command_type *command = few_commands; command->name; command++)
        few_buffer_format(out, "\\fBfewfit %s\\fR \\fI%s\\fR [options]\n", command->name,
                          command->operands);
    few_buffer_format(out, ".fi\n");
    write_roff(out, ".SH DESCRIPTION\n", FEW_OPERANDS_HELP "\n" FEW_VALUES_HELP);
    for (const few_command_type *command = few_commands; command->name; command++) {
        few_buffer_format(out, ".SH \"fewfit %s %s\"\n", command->name, command->operands);
        write_roff(out, "", command->summary);
        few_each_option(command, write_man_option, out);
    }
    few_buffer_format(out, ".SH \"EXIT STATUS\"\n"
                           "0 on success, 1 for bad data or a failed job, 2 for a wrong call.\n");
}

// ---- bash

static void write_bash_name(few_buffer *out, const char *title, const few_option *option) {
    (void)title;
    few_buffer_format(out, " --%s", option->name);
    if (option->type == FEW_OPTION_FLAG && option->initial && strcmp(option->initial, "true") == 0)
        few_buffer_format(out, " --no-%s", option->name);
}

static void write_bash_values(few_buffer *out, const char *title, const few_option *option) {
    (void)title;
    few_buffer words = {0};
    write_words(&words, option);
    if (words.size)
        few_buffer_format(out, "        --%s) words='%s' ;;\n", option->name, words.data);
    out->failed |= words.failed;
    few_buffer_release(&words);
}

static void write_bash(few_buffer *out) {
    few_buffer_format(out,
                      "_fewfit() {\n    local words= options=\n    case ${COMP_WORDS[1]} in\n");
    for (const few_command_type *command = few_commands; command->name; command++) {
        few_buffer_format(out, "    %s)\n        options='--help", command->name);
        few_each_option(command, write_bash_name, out);
        few_buffer_format(out, "'\n        case $3 in\n");
        if (strcmp(command->operands, "STUDY") == 0)
            few_buffer_format(out, "        %s) words='" FEW_STUDY_NAMES "' ;;\n", command->name);
        few_each_option(command, write_bash_values, out);
        few_buffer_format(out, "        esac ;;\n");
    }
    few_buffer_format(out, "    esac\n    [[ $2 == -* ]] && words=$options\n"
                           "    ((COMP_CWORD == 1)) && words='--help --version");
    for (const few_command_type *command = few_commands; command->name; command++)
        few_buffer_format(out, " %s", command->name);
    few_buffer_format(out, "'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
                           "complete -o default -F _fewfit fewfit\n");
}

// ---- zsh

// Between double quotes, and inside the brackets that _arguments reads.
static void write_zsh_text(few_buffer *out, const char *text) {
    for (; *text; text++)
        few_buffer_format(out, "%s%c", strchr("\"$`[]:", *text) ? "\\" : "", *text);
}

static void write_zsh_option(few_buffer *out, const char *title, const few_option *option) {
    (void)title;
    few_buffer_format(out, " \\\n        \"--%s[", option->name);
    write_zsh_text(out, option->help);
    few_buffer words = {0};
    write_words(&words, option);
    few_buffer_format(out, "]");
    if (option->type != FEW_OPTION_FLAG)
        few_buffer_format(out, "%s:%s:", option->usual ? ":" : "", option->name);
    if (words.size) few_buffer_format(out, "(%s)", words.data);
    if (!words.size && option->type == FEW_OPTION_TEXT) few_buffer_format(out, "_files");
    few_buffer_format(out, "\"");
    out->failed |= words.failed;
    few_buffer_release(&words);
}

static void write_zsh(few_buffer *out) {
    few_buffer_format(out, "#compdef fewfit\nif ((CURRENT == 2)); then\n    _values command");
    for (const few_command_type *command = few_commands; command->name; command++) {
        few_buffer_format(out, " \\\n        \"%s[", command->name);
        write_zsh_text(out, command->summary);
        few_buffer_format(out, "]\"");
    }
    few_buffer_format(out, "\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const few_command_type *command = few_commands; command->name; command++) {
        few_buffer_format(out, "%s)\n    _arguments '%s'", command->name,
                          strcmp(command->operands, "STUDY") == 0 ? "1:study:(" FEW_STUDY_NAMES ")"
                                                                  : "*:path:_files");
        few_each_option(command, write_zsh_option, out);
        few_buffer_format(out, " ;;\n");
    }
    few_buffer_format(out, "esac\n");
}

// ---- JSON

static void write_json_option(few_buffer *out, const char *title, const few_option *option) {
    const few_option_help help = few_option_explain(option);
    json_t *row = json_pack("{ss ss ss ss*}", "name", option->name, "value", help.value, "help",
                            help.text, "heading", title);
    if (!out->failed && out->data[out->size - 1] != '[') few_buffer_append(out, ",", 1);
    few_buffer_json(out, row, JSON_COMPACT);
    json_decref(row);
}

static void write_json(few_buffer *out) {
    few_buffer_format(out, "{\"version\":\"" FEW_VERSION "\",\"commands\":{");
    for (const few_command_type *command = few_commands; command->name; command++) {
        few_buffer_format(out, "%s\n\"%s\":[", command == few_commands ? "" : ",", command->name);
        few_each_option(command, write_json_option, out);
        few_buffer_format(out, "]");
    }
    few_buffer_format(out, "}}\n");
}

few_status few_command_manual(const char *format, const few_call *call, few_error *err) {
    static const struct {
        const char *name;
        void (*write)(few_buffer *out);
    } formats[] = {
        {"man", write_man}, {"bash", write_bash}, {"zsh", write_zsh}, {"json", write_json}};
    for (size_t i = 0; format && i < FEW_COUNT(formats); i++) {
        if (strcmp(format, formats[i].name) != 0) continue;
        few_context c = {.call = call ? *call : (few_call){0}};
        formats[i].write(&c.text);
        const few_status status = few_flush(&c, err);
        few_buffer_release(&c.text);
        return status;
    }
    return few_fail(err, FEW_ERR_ARG, "manual needs a format: man, bash, zsh or json");
}
