// Watches one launch. A long one tells the host how far it is, and ends early if the host or Ctrl-C asks.
#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ptxlint::runtime {

class Watch {
public:
    Watch(std::string_view kernel_key, uint64_t blocks) : kernel_key_(kernel_key), blocks_(blocks) {}
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    // Passes a Ctrl-C on to the program. If the host stopped the launch, it never returns.
    ~Watch();

    bool go_on(uint64_t finished_blocks);

private:
    using Clock = std::chrono::steady_clock;

    std::string_view kernel_key_;
    uint64_t blocks_;
    std::optional<Clock::time_point> next_report_;
    std::optional<struct sigaction> programs_handler_;
    bool has_reported_ = false;
    bool is_stopped_ = false;
};

}  // namespace ptxlint::runtime
