// Threads share one template and one PTX module, from C++. Usage: threads TEMPLATE PTX
#include <ptxfix.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

using Call = ptxfix_status (*)(const ptxfix_module *, const ptxfix_options *, ptxfix_buffer *,
                               ptxfix_report *);

// Empty if the call fails.
std::string result_of(Call call, const ptxfix_module *module, std::uint64_t address) {
    const std::unique_ptr<ptxfix_options, void (*)(ptxfix_options *)> options(ptxfix_options_new(),
                                                                              ptxfix_options_free);
    ptxfix_options_set_address(options.get(), "address", "table", address, nullptr);
    ptxfix_options_set_address(options.get(), "pointer", "slots+8", address + 1, nullptr);
    ptxfix_buffer buffer;
    if (call(module, options.get(), &buffer, nullptr) != PTXFIX_OK) {
        return {};
    }
    std::string result(buffer.data, buffer.size);
    ptxfix_buffer_free(&buffer);
    return result;
}

// Each thread's results must be those of the same calls made alone.
bool threads_agree(Call call, const char *path) {
    ptxfix_module *module = nullptr;
    if (ptxfix_open_file(path, nullptr, &module, nullptr) != PTXFIX_OK) {
        return false;
    }
    std::atomic<int> faults{0};
    std::vector<std::string> alone;
    const auto address_of = [](std::size_t i) { return 0x7f0000000000 + i * 0x100001000; };
    for (std::size_t i = 0; i < 8; i++) {
        alone.push_back(result_of(call, module, address_of(i)));
        faults += alone[i].empty() || (i > 0 && alone[i] == alone[i - 1]);
    }
    std::vector<std::thread> threads;
    for (std::size_t i = 0; i < alone.size(); i++) {
        threads.emplace_back([&, i] {
            for (int round = 0; round < 300; round++) {
                faults += result_of(call, module, address_of(i)) != alone[i];
            }
        });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    ptxfix_close(module);
    return faults == 0;
}

} // namespace

int main(int argc, char **argv) {
    const bool agree =
        argc == 3 && threads_agree(ptxfix_bind, argv[1]) && threads_agree(ptxfix_rewrite, argv[2]);
    return agree ? 0 : 1;
}
