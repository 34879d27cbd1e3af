// Help, written from the tables of commands and options.
#include "run/help.h"

#include <string.h>

#include "train/methods.h"

enum { LINE_WIDTH = 100, HELP_COLUMN = 30 };

// Appends `head`, then `text` in lines that start at HELP_COLUMN.
static void write_entry(few_buffer *out, const char *head, const char *text) {
    few_buffer_format(out, "  %s", head);
    size_t column = 2 + strlen(head);
    bool line_is_full = column + 2 > HELP_COLUMN;
    for (size_t length = 0; *text; text += length + (text[length] == ' ')) {
        length = strcspn(text, " ");
        if (line_is_full || (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH)) {
            few_buffer_append(out, "\n", 1);
            column = 0;
        }
        const size_t gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        few_buffer_format(out, "%*s%.*s", (int)gap, "", (int)length, text);
        column += gap + length;
        line_is_full = false;
    }
    few_buffer_append(out, "\n", 1);
}

few_option_help few_option_explain(const few_option *option) {
    static const char *const placeholders[] = {
        [FEW_OPTION_FLAG] = "", [FEW_OPTION_SIZE] = "N", [FEW_OPTION_NUMBER] = "X"};
    const bool is_switch = option->type == FEW_OPTION_FLAG;
    const bool shows_initial = option->initial && *option->initial &&
                               !strchr(option->initial, '\n') &&
                               !(is_switch && strcmp(option->initial, "false") == 0);
    few_option_help help = {option->type < FEW_COUNT(placeholders) ? placeholders[option->type]
                                                                   : option->choices};
    few_format(help.usage, sizeof help.usage, "%s--%s%s%s",
               strcmp(option->name, "output") == 0 ? "-o, " : "", option->name,
               is_switch ? "" : " ", help.value);
    few_format(help.text, sizeof help.text, shows_initial ? "%s [%s]" : "%s", option->help,
               option->initial);
    if (option->usual)
        few_format(help.text, sizeof help.text, "%s [0; %s without a value]", option->help,
                   option->usual);
    return help;
}

void few_each_option(const few_command_type *command, few_option_writer *write, few_buffer *out) {
    few_option_table table = {0};
    few_command_options(command, &table);
    const char *shown = "";
    for (size_t g = 0; g < table.count; g++)
        for (const few_option *option = table.groups[g].options; option->name; option++) {
            // Parts may share a setting: its first row stands for all.
            if (few_option_table_find(&table, option->name) != option) continue;
            const char *title = table.groups[g].title;
            write(out, strcmp(title, shown) != 0 ? title : NULL, option);
            shown = title;
        }
}

static void write_option(few_buffer *out, const char *title, const few_option *option) {
    if (title) few_buffer_format(out, "\n%s\n", title);
    const few_option_help help = few_option_explain(option);
    write_entry(out, help.usage, help.text);
}

static void write_names(few_buffer *out, const char *head, const char *(*name_at)(size_t)) {
    few_buffer names = {0};
    for (size_t i = 0; name_at(i); i++)
        few_buffer_format(&names, "%s%s", i ? ", " : "", name_at(i));
    if (names.size) write_entry(out, head, names.data);
    out->failed |= names.failed;
    few_buffer_release(&names);
}

static void write_command(few_buffer *out, const few_command_type *command) {
    few_buffer_format(out, "Usage: fewfit %s %s [options]\n%s.\n", command->name, command->operands,
                      command->summary);
    few_each_option(command, write_option, out);
    if (!command->trains) return;
    few_buffer_format(out, "\nBuilt in\n");
    write_names(out, "Recipes", few_recipe_name);
    write_names(out, "Methods", few_method_name);
    few_buffer_format(out, "\n" FEW_VALUES_HELP "\n");
}

static void write_overview(few_buffer *out) {
    few_buffer_format(out, "fewfit: " FEW_PURPOSE ".\n\n"
                           "Usage: fewfit COMMAND ... [options]\n\n");
    for (const few_command_type *command = few_commands; command->name; command++) {
        char head[64];
        few_format(head, sizeof head, "%s %s", command->name, command->operands);
        write_entry(out, head, command->summary);
    }
    few_buffer_format(out,
                      "\n" FEW_OPERANDS_HELP "\n'fewfit COMMAND --help' lists a command's options."
                      "\n'fewfit manual man|bash|zsh|json' prints them all, as a manual page or "
                      "for completion.\n");
}

few_status few_command_help(const char *command, const few_call *call, few_error *err) {
    const few_command_type *type = NULL;
    if (command) FEW_TRY(few_command_find(command, &type, err));
    few_context c = {.call = call ? *call : (few_call){0}};
    if (type)
        write_command(&c.text, type);
    else
        write_overview(&c.text);
    const few_status status = few_flush(&c, err);
    few_buffer_release(&c.text);
    return status;
}
