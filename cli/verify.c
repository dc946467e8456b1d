// `wgflash verify`: a kernel package's files against its digests.
#include "formats/package/verify.h"
#include "cli.h"
#include "print.h"

#include <string.h>

static void append_quoted(wgf_text *out, const char *name) {
    wgf_text_printf(out, "\"");
    cli_append_escaped(out, name, strlen(name), SIZE_MAX, CLI_JSON);
    wgf_text_printf(out, "\"");
}

static void append_json(wgf_text *out, const wgf_package_report *report) {
    wgf_text_printf(out, "{\"ok\": %s", report->totals[WGF_FILE_INTACT] == report->count ? "true" : "false");
    for (wgf_file_state state = 0; state < WGF_FILE_STATES; state++) {
        wgf_text_printf(out, ", \"%s\": [", wgf_file_state_names[state]);
        for (size_t i = 0, shown = 0; i < report->count; i++) {
            if (report->files[i].state != state) continue;
            if (shown++ > 0) wgf_text_printf(out, ", ");
            append_quoted(out, report->files[i].name);
        }
        wgf_text_printf(out, "]");
    }
    wgf_text_printf(out, "}\n");
}

static void append_lines(wgf_text *out, const wgf_package_report *report) {
    for (const wgf_package_file *file = report->files; file < report->files + report->count; file++) {
        if (file->state == WGF_FILE_INTACT) continue;
        wgf_text_printf(out, "%-9s", wgf_file_state_names[file->state]);
        cli_append_escaped(out, file->name, strlen(file->name), SIZE_MAX, CLI_JSON);
        if (file->remark) wgf_text_printf(out, " (%s)", file->remark);
        wgf_text_printf(out, "\n");
    }
    const char *separator = "";
    for (wgf_file_state state = 0; state < WGF_FILE_STATES; state++) {
        if (state != WGF_FILE_INTACT && report->totals[state] == 0) continue;
        wgf_text_printf(out, "%s%zu %s", separator, report->totals[state], wgf_file_state_names[state]);
        separator = ", ";
    }
    wgf_text_printf(out, "\n");
}

static wgf_status verify_package(const cli_arguments *arguments, wgf_error *error) {
    if (cli_operand_count(arguments) != 1) return wgf_fail(error, WGF_INVALID, "verify needs one package's folder");
    const char *folder = cli_operand(arguments, 0);
    wgf_package_report report;
    wgf_status status = wgf_package_verify(folder, &report, error);
    if (status == WGF_OK) {
        wgf_text out = {0};
        (cli_value(arguments, "json") ? append_json : append_lines)(&out, &report);
        status = cli_write_and_free(&out, error);
    }
    if (status == WGF_OK && report.totals[WGF_FILE_INTACT] < report.count)
        status = wgf_fail(error, WGF_FAILED, "%s does not match its " WGF_PACKAGE_METADATA, folder);
    if (status != WGF_OK) cli_make_printable(error);
    wgf_package_report_free(&report);
    return status;
}

const cli_command cli_verify = {"verify", "DIR", "Check a kernel package's files against its digests", NULL,
                                verify_package};
