// Modules and kernels, which the host translates when they are first needed.
#include <new>
#include <utility>

#include "state.h"

namespace ptxlint::runtime {
namespace {

constexpr size_t kMostAnswers = 4096;

// The host's answers start with a status and a message.
Result result_of(const std::vector<std::string>& answer) {
    return {static_cast<Status>(unpacked(answer.at(0)).at(0)), answer.at(1)};
}

Result failure(Status status, const std::string& message) {
    problem(message);
    return {status, message};
}

void send_to_the_host(Module& module) {
    Message message{module.fatbins.empty() ? "load-ptx" : "load-fatbins", module.description};
    message.insert(message.end(), module.texts.begin(), module.texts.end());
    message.insert(message.end(), module.fatbins.begin(), module.fatbins.end());
    std::vector<std::string> answer = state().host.ask(message);
    module.texts = {};
    module.loaded = result_of(answer);
    if (module.loaded.status == Status::kOk) {
        module.key = answer.at(2);
        module.image_bytes = std::move(answer.at(3));
    }
}

Result load(Module& module) {
    if (!std::exchange(module.is_sent, true)) {
        send_to_the_host(module);
    }
    if (module.loaded.status == Status::kOk && !module.image) {
        try {
            module.image = std::make_unique<Image>(state().device, module.image_bytes);
        } catch (const std::bad_alloc&) {
            return failure(Status::kNoCode, "this machine has no room for a module's `__device__` variables");
        } catch (const std::exception& error) {
            return failure(Status::kNoCode, std::string("the executor cannot load a module: ") + error.what());
        }
    }
    return module.loaded;
}

void fetch_code(Kernel& kernel) {
    std::vector<std::string> answer = state().host.ask({"translate", kernel.module->key, kernel.name});
    kernel.translated = result_of(answer);
    if (kernel.translated.status == Status::kOk) {
        kernel.key = answer.at(2);
        kernel.code = std::move(answer.at(3));
        kernel.are_floats = unpacked(answer.at(4));
    }
}

Module* new_module(std::string description) {
    Module& module = state().modules.emplace_back();
    module.description = std::move(description);
    return &module;
}

}  // namespace

Module* load_ptx(std::vector<std::string> texts, std::string description) {
    const Locked device = lock();
    Module* module = new_module(std::move(description));
    module->texts = std::move(texts);
    return module;
}

Module* load_fatbins(std::vector<std::string_view> fatbins, std::string description) {
    const Locked device = lock();
    Module* module = new_module(std::move(description));
    module->fatbins = std::move(fatbins);
    return module;
}

Result find_variable(Module* module, std::string_view name, Image::Variable& variable) {
    const Locked device = lock();
    if (Result result = load(*module); result.status != Status::kOk) {
        return result;
    }
    const Image::Variable* found = module->image->find(name);
    if (found == nullptr) {
        return {Status::kNotFound, "the module has no variable `" + std::string(name) + "`"};
    }
    variable = *found;
    return {};
}

void reset_modules() {
    const Locked device = lock();
    for (Module& module : state().modules) {
        if (module.image) {
            for (const Image::Variable& variable : module.image->variables) {
                device->memory.free(variable.address);
            }
        }
        module.image.reset();
        for (auto& [name, kernel] : module.kernels) {
            kernel.program.reset();
        }
    }
}

Kernel* find_kernel(Module* module, std::string_view name) {
    const Locked device = lock();
    auto found = module->kernels.find(name);
    if (found == module->kernels.end()) {
        found = module->kernels.try_emplace(std::string(name)).first;
        found->second.module = module;
        found->second.name = name;
    }
    return &found->second;
}

Result translate(Kernel& kernel) {
    if (kernel.program) {
        return {};
    }
    if (Result result = load(*kernel.module); result.status != Status::kOk) {
        return result;
    }
    if (!std::exchange(kernel.is_fetched, true)) {
        fetch_code(kernel);
    }
    if (kernel.translated.status == Status::kOk) {
        try {
            kernel.program = std::make_unique<Program>(*kernel.module->image, kernel.code);
            kernel.layout.parameters = kernel.program->parameters;
            kernel.layout.parameter_bytes = kernel.program->parameter_bytes;
        } catch (const std::exception& error) {
            return failure(Status::kNoCode, "the executor cannot load kernel `" + kernel.name + "`: " + error.what());
        }
    }
    return kernel.translated;
}

Result inquire(Kernel& kernel, std::string_view question, const std::vector<int64_t>& numbers,
               std::vector<int64_t>& answer) {
    if (Result result = translate(kernel); result.status != Status::kOk) {
        return result;
    }
    const std::string shared = packed({kernel.program->static_shared_bytes, kernel.most_dynamic_shared_bytes});
    const std::string given = packed(numbers);
    if (kernel.answers.size() == kMostAnswers) {
        kernel.answers.clear();
    }
    std::vector<std::string>& known = kernel.answers[shared + given + std::string(question)];
    if (known.empty()) {
        known = state().host.ask({question, kernel.key, shared, given});
    }
    answer = unpacked(known.size() > 2 ? std::string_view(known[2]) : "");
    return result_of(known);
}

Result ask(std::string_view service, std::string_view request, std::string& answer) {
    const Locked device = lock();
    const std::vector<std::string> parts = state().host.ask({"ask", service, request});
    answer = parts.back();
    return result_of(parts);
}

Result layout_of(Kernel* kernel, const Layout*& layout) {
    const Locked device = lock();
    layout = &kernel->layout;
    return translate(*kernel);
}

Result attributes_of(Kernel* kernel, Attributes& attributes) {
    const Locked device = lock();
    std::vector<int64_t> answer;
    Result result = inquire(*kernel, "attributes", {}, answer);
    if (result.status == Status::kOk) {
        const auto field = [&](size_t position) { return static_cast<uint32_t>(answer.at(position)); };
        attributes = {field(0), field(1), field(2), field(3), field(4), field(5), field(6)};
    }
    return result;
}

Result opt_in_to_shared(Kernel* kernel, int64_t dynamic_bytes) {
    const Locked device = lock();
    std::vector<int64_t> answer;
    Result result = inquire(*kernel, "opt-in", {dynamic_bytes}, answer);
    if (result.status == Status::kOk) {
        kernel->most_dynamic_shared_bytes = dynamic_bytes;
    }
    return result;
}

Result resident_blocks(Kernel* kernel, uint32_t threads, uint64_t dynamic_bytes, uint32_t& blocks) {
    const Locked device = lock();
    std::vector<int64_t> answer;
    Result result = inquire(*kernel, "occupancy", {threads, static_cast<int64_t>(dynamic_bytes)}, answer);
    if (result.status == Status::kOk) {
        blocks = static_cast<uint32_t>(answer.at(0));
    }
    return result;
}

}  // namespace ptxlint::runtime
