/* --help, printed from the tables of commands and options. */
#include "cli.h"

#include <string.h>

enum { HELP_COLUMN = 30 };

static void print_flag(FILE *stream, const struct flag *flag) {
    int column = fprintf(stream, "  %s%s%s", flag->spelling, flag->value ? " " : "",
                         flag->value ? flag->value : "");
    if (column + 2 > HELP_COLUMN) {
        fputc('\n', stream);
        column = 0;
    }
    for (const char *line = flag->help; *line; column = 0) {
        int length = (int)strcspn(line, "\n");
        fprintf(stream, "%*s%.*s\n", HELP_COLUMN - column, "", length, line);
        line += length + (line[length] == '\n');
    }
}

static const char *const titles[] = {
    [GROUP_LAUNCH] = "Launch",
    [GROUP_RESULTS] = "Results (I is an argument's index from 0, or a bound name)",
    [GROUP_ASSEMBLER] = "Assembler",
    [GROUP_GENERAL] = "Options",
    [GROUP_PASSES] = "Passes (they run in this order, whatever the order of the options)",
};

static void print_group(FILE *stream, enum option_group group, unsigned command) {
    bool titled = false;
    for (const struct flag *flag = flags; flag->spelling; flag++) {
        /* To `bind`, which runs no passes, --address is an option like any other. */
        const bool is_plain = flag->group == GROUP_PASSES && !(command & PASSES);
        if (!(flag->commands & command) || (is_plain ? GROUP_GENERAL : flag->group) != group)
            continue;
        if (!titled)
            fprintf(stream, "\n%s:\n", titles[group]);
        titled = true;
        print_flag(stream, flag);
    }
}

static void print_overview(FILE *stream) {
    fputs("Usage: ptxfix COMMAND [OPTIONS] FILE\n\n"
          "Repairs and patches PTX, then proves the result by assembling and running it.\n\n"
          "Commands:\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\n'ptxfix COMMAND --help' lists a command's options; --version shows the version.\n"
          "Options go before or after FILE. - is standard input, and @FILE reads more\n"
          "arguments from a file.\n\n"
          "Exit status: 0 fine, 1 input refused or comparison failed, 2 wrong usage,\n"
          "3 ptxas, the driver, a file or memory was unavailable.\n\n"
          "Example:\n"
          "  ptxfix check kernel.ptx\n"
          "  ptxfix rewrite --shared smem kernel.ptx -o fixed.ptx\n",
          stream);
}

void print_help(FILE *stream, const struct command *command) {
    if (!command) {
        print_overview(stream);
        return;
    }
    fprintf(stream, "Usage: ptxfix %s %s\n\n%s\n\nExample:\n%s", command->name, command->operands,
            command->summary, command->example);
    for (enum option_group group = GROUP_LAUNCH; group <= GROUP_PASSES; group++)
        print_group(stream, group, command->bit);
}
