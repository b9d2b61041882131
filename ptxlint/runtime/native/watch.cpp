#include "watch.h"

#include <atomic>

#include "state.h"

namespace ptxlint::runtime {
namespace {

constexpr std::chrono::milliseconds kBetweenReports{200};

std::atomic<bool> is_interrupted{false};

// Gives the handler that it replaced, or nothing if the program ignores Ctrl-C.
std::optional<struct sigaction> catch_interrupts() {
    struct sigaction earlier{};
    sigaction(SIGINT, nullptr, &earlier);
    if (earlier.sa_handler == SIG_IGN) {
        return std::nullopt;
    }
    struct sigaction own{};
    own.sa_handler = [](int) { is_interrupted = true; };
    own.sa_flags = SA_RESTART;
    sigaction(SIGINT, &own, nullptr);
    return earlier;
}

}  // namespace

bool Watch::go_on(uint64_t finished_blocks) {
    const Clock::time_point now = Clock::now();
    if (!next_report_) {
        next_report_ = now + kBetweenReports;
    } else if (now >= *next_report_) {
        if (!has_reported_) {
            programs_handler_ = catch_interrupts();
        }
        has_reported_ = true;
        const std::string blocks = packed({static_cast<int64_t>(finished_blocks), static_cast<int64_t>(blocks_)});
        is_stopped_ = state().host.ask({"progress", kernel_key_, blocks}).at(0) == "stop";
        next_report_ = Clock::now() + kBetweenReports;
    }
    return !is_stopped_ && !is_interrupted;
}

Watch::~Watch() {
    if (has_reported_) {
        state().host.tell({"idle"});
    }
    if (programs_handler_) {
        sigaction(SIGINT, &*programs_handler_, nullptr);
    }
    if (is_interrupted.exchange(false)) {
        static_cast<void>(std::raise(SIGINT));
    } else if (is_stopped_) {
        state().host.wait_for_the_end();
    }
}

}  // namespace ptxlint::runtime
