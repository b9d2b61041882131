// One launch: refused, noted or executed, and told to the host if it showed anything new.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "state.h"
#include "watch.h"

namespace ptxlint::runtime {
namespace {

constexpr uint32_t kCountedBlocks = 24;
constexpr uint32_t kPointerBytes = 8;

uint64_t mixed(uint64_t hash, uint64_t number) {
    hash = (hash ^ number) * 0x9e3779b97f4a7c15U;
    return (hash ^ (hash >> 29U)) + 1;
}

std::vector<int64_t> numbers_of(const Configuration& configuration) {
    const auto& [grid, block, shared_bytes, is_cooperative] = configuration;
    return {grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes, is_cooperative ? 1 : 0};
}

Extent narrowed(const std::array<int64_t, 3>& sizes) {
    return {static_cast<uint32_t>(sizes[0]), static_cast<uint32_t>(sizes[1]), static_cast<uint32_t>(sizes[2])};
}

// What the parameters' bytes hold.
struct Arguments {
    std::vector<int64_t> pointers;  // the fields of `Pointer` in `inputs/observed.py`, for each
    uint64_t sizes_hash = 0;
    uint64_t integers_hash = 0;
    bool shares_memory_with_host = false;
};

Arguments read_arguments(const Kernel& kernel, std::string_view bytes) {
    Arguments arguments;
    for (size_t position = 0; position < kernel.layout.parameters.size(); ++position) {
        const Program::Parameter parameter = kernel.layout.parameters[position];
        for (uint32_t at = 0; at < parameter.size && kernel.are_floats.at(position) == 0; at += kPointerBytes) {
            uint64_t word = 0;
            const uint32_t size = std::min(parameter.size - at, kPointerBytes);
            std::memcpy(&word, bytes.data() + parameter.offset + at, size);
            const Allocation* near = size == kPointerBytes ? state().device.memory.nearest(word) : nullptr;
            if (near == nullptr || near->is_freed || word - near->address > near->size) {
                arguments.integers_hash = mixed(arguments.integers_hash, word);
                continue;
            }
            for (const uint64_t field : {position, uint64_t{at}, near->address, word - near->address, near->size}) {
                arguments.pointers.push_back(static_cast<int64_t>(field));
            }
            arguments.sizes_hash = mixed(arguments.sizes_hash, near->size);
            arguments.shares_memory_with_host |= !Memory::is_device_only(word);
        }
    }
    return arguments;
}

// On a GPU the host goes on after a launch, and may yet write what the kernel waits for. So no hang has been shown.
void excuse_spinning(Execution& execution) {
    std::vector<Fault>& faults = execution.faults;
    const auto is_spin = [](const Fault& fault) {
        const auto* stall = std::get_if<Stall>(&fault.detail);
        return stall != nullptr && stall->kind == Stall::Kind::kSpin;
    };
    const auto spin = std::find_if(faults.begin(), faults.end(), is_spin);
    if (spin == faults.end()) {
        return;
    }
    execution.ending = Ending::kUnsupported;
    execution.ended_at = spin->actor;
    execution.reason = "a wait that only the host could end";
    const auto is_stall = [](const Fault& fault) { return std::holds_alternative<Stall>(fault.detail); };
    faults.erase(std::remove_if(faults.begin(), faults.end(), is_stall), faults.end());
}

Result result_of(const Kernel& kernel, const Execution& execution) {
    const std::string start = "kernel `" + kernel.name + "` ";
    switch (execution.ending) {
        case Ending::kFinished:
            return {};
        case Ending::kAssertFailed:
            return {Status::kAssertFailed, execution.reason};
        case Ending::kUnsupported:
            return {Status::kUnsupported, start + "uses what ptxlint's executor lacks: " + execution.reason};
        case Ending::kDeadlocked:
            return {Status::kTrapped, start + "deadlocked"};
        case Ending::kStackOverflow:
            return {Status::kTrapped, start + "overflowed its stack"};
        case Ending::kStopped:
            return {Status::kTrapped, start + "was interrupted"};
        case Ending::kTrapped:
            break;
    }
    return {Status::kTrapped, start + "trapped"};
}

class OneLaunch {
public:
    OneLaunch(Kernel& kernel, const Configuration& configuration, std::string_view parameters, const Context& context)
        : kernel_(kernel),
          configuration_(configuration),
          numbers_(numbers_of(configuration)),
          parameters_(parameters),
          context_(context) {
        parameters_.resize(kernel.layout.parameter_bytes);
        arguments_ = read_arguments(kernel, parameters_);
    }

    Result refuse_or_run() {
        std::vector<int64_t> nothing;
        Result verdict = inquire(kernel_, "may-launch", numbers_, nothing);
        if (verdict.status != Status::kOk) {
            note("refused", verdict.message);
        } else if (state().skips_launches) {
            note("skipped");
        } else {
            return run();
        }
        return verdict;
    }

    void note(std::string_view how, std::string_view refusal = {}) {
        const Sightings::Sighting sighting = see(how, false);
        if ((!refusal.empty() && kernel_.sightings.is_first_refusal()) || sighting.is_new) {
            report(sighting, how, refusal);
        }
    }

private:
    Result run() {
        const Sightings::Sighting sighting = see("executed", true);
        Launch launch;
        launch.grid = narrowed(configuration_.grid);
        launch.block = narrowed(configuration_.block);
        launch.shared_bytes = static_cast<uint32_t>(configuration_.shared_bytes);
        launch.parameters = parameters_;
        launch.is_cooperative = configuration_.is_cooperative;
        launch.counted_blocks = sighting.is_counted ? kCountedBlocks : 0;
        Watch watch(kernel_.key, uint64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2]);
        launch.go_on = [&watch](uint64_t finished_blocks) { return watch.go_on(finished_blocks); };
        bool has_printed = false;
        launch.print = [&has_printed](std::string_view text) {
            has_printed = true;
            static_cast<void>(std::fwrite(text.data(), 1, text.size(), stdout));
        };
        Execution execution = execute(state().device, *kernel_.program, launch);
        if (arguments_.shares_memory_with_host) {
            excuse_spinning(execution);
        }
        if (has_printed) {
            static_cast<void>(std::fflush(stdout));
        }
        if (execution.ending == Ending::kAssertFailed) {
            static_cast<void>(
                std::fprintf(stderr, "%s: Assertion `%s` failed.\n", kernel_.name.c_str(), execution.reason.c_str()));
        }
        if (kernel_.sightings.keep_news(execution) || sighting.is_counted) {
            report(sighting, "executed", to_json(execution));
        }
        return result_of(kernel_, execution);
    }

    Sightings::Sighting see(std::string_view how, bool is_executed) {
        const bool has_details = !context_.details.empty();
        const std::hash<std::string_view> hash_of;
        uint64_t hash = mixed(mixed(hash_of(how), hash_of(context_.path)), context_.line);
        hash = mixed(hash, has_details ? context_.shapes_hash : arguments_.sizes_hash);
        for (const int64_t number : numbers_) {
            hash = mixed(hash, static_cast<uint64_t>(number));
        }
        const uint64_t integers = has_details ? context_.integers_hash : arguments_.integers_hash;
        const Sightings::Sighting sighting = kernel_.sightings.see(hash, integers, is_executed);
        if (sighting.passed == Sightings::Limit::kConfigurations) {
            state().host.tell(
                {"many-configurations", kernel_.key, how, std::to_string(Sightings::kMostConfigurations)});
        } else if (sighting.passed == Sightings::Limit::kVariants) {
            state().host.tell({"many-variants", kernel_.key, std::to_string(Sightings::kMostNotedVariants)});
        }
        return sighting;
    }

    void report(const Sightings::Sighting& sighting, std::string_view how, std::string_view outcome) const {
        const char* current_test = std::getenv("PYTEST_CURRENT_TEST");
        const std::string_view test = context_.test.empty() && current_test != nullptr ? current_test : context_.test;
        const std::string numbers = packed(numbers_) + packed({static_cast<int64_t>(sighting.number), context_.line});
        const std::string pointers = packed(arguments_.pointers);
        Message message{"launch", kernel_.key, how, outcome, numbers, pointers, context_.path, test, context_.details};
        for (const Program::Parameter& parameter : kernel_.layout.parameters) {
            message.push_back(std::string_view(parameters_).substr(parameter.offset, parameter.size));
        }
        state().host.tell(message);
    }

    Kernel& kernel_;
    const Configuration& configuration_;
    std::vector<int64_t> numbers_;
    std::string parameters_;
    const Context& context_;
    Arguments arguments_;
};

Result failure(const Kernel& kernel, const std::string& cause) {
    const std::string message = "the executor could not run kernel `" + kernel.name + "`: " + cause;
    problem(message);
    return {Status::kUnsupported, message};
}

}  // namespace

Result launch(Kernel* kernel, const Configuration& configuration, std::string_view parameters, const Context& context) {
    const Locked device = lock();
    if (Result result = translate(*kernel); result.status != Status::kOk) {
        return result;
    }
    try {
        return OneLaunch(*kernel, configuration, parameters, context).refuse_or_run();
    } catch (const std::bad_alloc&) {
        return failure(*kernel, "this machine ran out of memory");
    } catch (const std::exception& error) {
        return failure(*kernel, error.what());
    }
}

void note_launch(Kernel* kernel, const Configuration& configuration, std::string_view parameters,
                 const Context& context) {
    const Locked device = lock();
    if (translate(*kernel).status == Status::kOk) {
        OneLaunch(*kernel, configuration, parameters, context).note("on-gpu");
    }
}

}  // namespace ptxlint::runtime
