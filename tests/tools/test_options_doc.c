/* docs/options.md has a row for each option, in the table's own words, and no others. */
#include <stdio.h>

#include <nettransform/options.h>

#include "tests/support/suite.h"

enum {
    MAX_ROW = 1024
};

/* A bar inside a cell of a Markdown table is escaped. */
static void write_cell(FILE *row, const char *text, const char *quote)
{
    fprintf(row, " %s", *text ? quote : "");
    for (const char *c = text; *c; c++)
        fprintf(row, "%s%c", *c == '|' ? "\\" : "", *c);
    fprintf(row, "%s |", *text ? quote : "");
}

static void format_row(const nt_option_info *option, char *buffer)
{
    FILE *row = fmemopen(buffer, MAX_ROW, "w");
    ck_assert_ptr_nonnull(row);
    fputc('|', row);
    write_cell(row, option->key, "`");
    write_cell(row, option->values, "`");
    write_cell(row, option->default_value, "`");
    write_cell(row, option->help, "");
    fputc('\n', row);
    fclose(row);
}

/* Leaves `buffer` empty past the last row. */
static void read_row(FILE *page, char *buffer)
{
    while (fgets(buffer, MAX_ROW, page)) {
        if (strncmp(buffer, "| `", 3) == 0)
            return;
    }
    buffer[0] = '\0';
}

START_TEST(the_page_matches_the_table)
{
    FILE *page = fopen(OPTIONS_PAGE, "r");
    ck_assert_ptr_nonnull(page);

    char found[MAX_ROW];
    char expected[MAX_ROW];
    for (size_t i = 0; nt_option_at(i); i++) {
        read_row(page, found);
        format_row(nt_option_at(i), expected);
        ck_assert_msg(strcmp(found, expected) == 0, "row %zu of docs/options.md should be:\n%s", i + 1,
                      expected);
    }
    read_row(page, found);
    ck_assert_msg(!found[0], "docs/options.md has a row too many:\n%s", found);
    fclose(page);
}
END_TEST

Suite *test_suite(void)
{
    TCase *options = tcase_create("options");
    tcase_add_test(options, the_page_matches_the_table);
    Suite *suite = suite_create("docs");
    suite_add_tcase(suite, options);
    return suite;
}
