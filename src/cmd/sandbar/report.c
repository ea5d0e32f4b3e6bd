#include "cmd/sandbar/report.h"

#include "base/fd.h"
#include "base/text.h"
#include "cmd/table.h"
#include "protocol/job.h"

#include <unistd.h>

void report_problem(const char *text) {
    AUTO_BUFFER struct buffer line = { 0 };
    buffer_append_text(&line, "sandbar: ");
    text_append_printable(&line, text);
    buffer_append_text(&line, "\n");
    fd_write_all(STDERR_FILENO, line.data, line.size);
}

int report_line(const char *text, struct error *err) {
    AUTO_BUFFER struct buffer line = { 0 };
    buffer_format(&line, "%s\n", text);
    return output_print(&line, err);
}

int report_each(struct strings names, name_action *act, void *context) {
    int status = 0;
    FOR_EACH(name, names) {
        struct error err = { 0 };
        if (act(*name, context, &err) < 0) {
            report_problem(err.text);
            status = EXIT_SANDBAR_FAILED;
        }
    }
    return status;
}
