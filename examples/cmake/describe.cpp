// Prints the kernels of a PTX file and their parameters: describe FILE
#include <ptxfix.h>

#include <iostream>
#include <memory>

int main(int count, char **arguments) {
    if (count != 2) {
        std::cerr << "usage: describe FILE\n";
        return PTXFIX_USAGE;
    }
    std::unique_ptr<ptxfix_report, decltype(&ptxfix_report_free)> report(ptxfix_report_new(),
                                                                         ptxfix_report_free);
    ptxfix_module *module = nullptr;
    ptxfix_buffer text{};
    ptxfix_status status = ptxfix_open_file(arguments[1], nullptr, &module, report.get());
    if (status == PTXFIX_OK)
        status = ptxfix_describe(module, nullptr, &text, report.get());

    if (status == PTXFIX_OK)
        std::cout << text.data;
    else if (report && ptxfix_report_format(report.get(), PTXFIX_PLAIN, &text) == PTXFIX_OK)
        std::cerr << text.data;
    ptxfix_buffer_free(&text);
    ptxfix_close(module);
    return status;
}
