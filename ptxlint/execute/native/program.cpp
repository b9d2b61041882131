// Loads an image and a program, and checks every number in them, so that the machine need not.
#include <algorithm>
#include <new>

#include "addresses.h"
#include "code.h"
#include "executor.h"
#include "machine/barriers.h"
#include "operations/decoders.h"
#include "wire.h"

namespace ptxlint {

namespace {

// What an address is counted from. `wire.py` has the same list.
enum class Base : uint8_t { kZero, kVariable, kFunction, kShared, kParameters };

constexpr uint32_t kMostParameterBytes = 1U << 20U;
constexpr std::string_view kUnsupported = "unsupported.";
constexpr unsigned kMostSlots = 1U << 16U;

uint64_t read_address(WireReader& reader, const Image& image, const std::vector<SharedVariable>& shared) {
    const uint32_t base = reader.word();
    const uint32_t number = reader.word();
    const uint64_t offset = reader.wide();
    require(base <= static_cast<uint32_t>(Base::kParameters), "an address has no base");
    switch (static_cast<Base>(base)) {
        case Base::kVariable:
            require(number < image.variables.size(), "there is no such variable");
            return image.variables[number].address + offset;
        case Base::kFunction:
            return image.first_function + number * kFunctionSpacing + offset;
        case Base::kShared:
            require(number < shared.size(), "there is no such shared variable");
            return shared_address(number, shared[number].offset) + offset;
        case Base::kParameters:
            return kParameterWindow + offset;
        default:
            return offset;
    }
}

Instruction decoded(const Form& form) {
    Instruction instruction;
    const std::string& name = form.name();
    if (name == "bra") {
        instruction.flow = Flow::kBranch;
    } else if (name == "brx" && form.slots() > 1) {
        instruction.flow = Flow::kJumpTable;
    } else if (name == "call" && form.has_scalars(1)) {
        instruction.flow = Flow::kCall;
    } else if (name == "ret") {
        instruction.flow = Flow::kReturn;
    } else if (name == "exit") {
        instruction.flow = Flow::kExit;
    } else if (const std::optional<uint32_t> mode = decode_barrier(form)) {
        instruction.flow = Flow::kBarrier;
        instruction.mode = *mode;
    } else if (const Decoded operation = decode(form); operation && operation->run != nullptr) {
        instruction.run = operation->run;
        instruction.mode = operation->mode;
        instruction.meeting = operation->meeting;
        instruction.flow = operation->meeting == Meeting::kNone ? Flow::kNext : Flow::kMeeting;
    } else {
        instruction.flow = Flow::kUnsupported;
    }
    return instruction;
}

// Gives one instruction of each form, without its operands.
std::vector<Instruction> read_forms(WireReader& reader, Code& code) {
    std::vector<Instruction> patterns;
    for (uint32_t count = reader.count(); count > 0; --count) {
        const std::string_view opcode = reader.text();
        std::vector<unsigned> sizes(reader.count());
        uint64_t slots = 0;
        for (unsigned& size : sizes) {
            size = reader.word();
            slots += size;
        }
        require(slots <= kMostSlots, "an instruction has too many operands");
        code.opcodes.emplace_back(opcode.substr(opcode.rfind(kUnsupported, 0) == 0 ? kUnsupported.size() : 0));
        patterns.push_back(decoded(code.forms.emplace_back(opcode, std::move(sizes))));
    }
    return patterns;
}

class FunctionReader {
public:
    FunctionReader(WireReader& reader, Code& code, const std::vector<Instruction>& patterns)
        : reader_(reader), code_(code), patterns_(patterns) {}

    Function read() {
        function_.registers = reader_.word();
        function_.first_local = reader_.word();
        function_.local_bytes = reader_.word();
        function_.frame_bytes = reader_.word();
        function_.outgoing_bytes = reader_.word();
        require(uint64_t{function_.first_local} + function_.local_bytes <= function_.frame_bytes, "a frame is short");
        function_.entry = static_cast<uint32_t>(code_.instructions.size());
        function_.end = function_.entry + reader_.count();
        require(function_.end > function_.entry, "a function is empty");
        while (code_.instructions.size() < function_.end) {
            code_.instructions.push_back(read_instruction());
        }
        const Instruction& last = code_.instructions.back();
        const bool leaves = last.flow == Flow::kBranch || last.flow == Flow::kReturn || last.flow == Flow::kExit;
        require(leaves && !last.is_guarded, "a function runs off its end");
        return function_;
    }

private:
    Instruction read_instruction() {
        const uint32_t form = reader_.word();
        require(form < patterns_.size(), "there is no such form");
        Instruction instruction = patterns_[form];
        instruction.form = form;
        instruction.site = reader_.word();
        instruction.results = reader_.word();
        require(instruction.results <= code_.forms[form].slots(), "there are more results than slots");
        const uint32_t flags = reader_.word();
        instruction.is_counted = (flags & 1U) != 0;
        instruction.is_guarded = (flags & 2U) != 0;
        instruction.guard_flip = (flags & 4U) != 0 ? kAllLanes : 0;
        instruction.used_items = flags >> 3U;
        if (instruction.is_guarded) {
            instruction.guard = read_slot();
        }
        if (instruction.flow == Flow::kBranch) {
            const uint32_t target = reader_.word();
            require(target < function_.end - function_.entry, "a branch leaves its function");
            instruction.target = function_.entry + target;
        }
        instruction.first_slot = static_cast<uint32_t>(code_.slots.size());
        for (unsigned count = code_.forms[form].slots(); count > 0; --count) {
            code_.slots.push_back(read_slot());
        }
        return instruction;
    }

    uint32_t read_slot() {
        const uint32_t slot = reader_.word();
        require(slot / 2 < (slot % 2 == 0 ? function_.registers : code_.constants.size()), "there is no such slot");
        return slot;
    }

    WireReader& reader_;
    Code& code_;
    const std::vector<Instruction>& patterns_;
    Function function_;
};

}  // namespace

Image::Image(Device& device, std::string_view bytes) {
    constexpr uint64_t kImagesInWindow = (uint64_t{1} << (kWindowBits - 1)) / kFunctionSpacing / kFunctionsOfAnImage;
    first_function = kFunctionWindow + device.images++ % kImagesInWindow * kFunctionsOfAnImage * kFunctionSpacing;
    WireReader reader(bytes);
    for (uint32_t count = reader.count(); count > 0; --count) {
        Variable& variable = variables.emplace_back();
        variable.name = reader.text();
        variable.size = reader.wide();
        const uint32_t placement = reader.word();
        require(placement <= static_cast<uint32_t>(Placement::kSparse), "there is no such placement");
        variable.address = device.memory.allocate(variable.size, static_cast<Placement>(placement), variable.name);
        if (variable.address == 0) {
            throw std::bad_alloc();
        }
        const std::string_view initial = reader.text();
        require(initial.empty() || device.memory.write(variable.address, initial.data(), initial.size()),
                "an initialiser is too long");
    }
    for (uint32_t count = reader.count(); count > 0; --count) {
        const uint64_t place = read_address(reader, *this, {});
        uint64_t address = read_address(reader, *this, {});
        const uint32_t first_byte = reader.word();
        const uint32_t size = reader.word();
        require(first_byte < sizeof address && size <= sizeof address, "an address has eight bytes");
        address >>= 8 * first_byte;
        require(device.memory.write(place, &address, size), "an address lies outside its variable");
    }
}

const Image::Variable* Image::find(std::string_view name) const {
    const auto found =
        std::find_if(variables.begin(), variables.end(), [&](const auto& it) { return it.name == name; });
    return found == variables.end() ? nullptr : &*found;
}

Program::Program(const Image& image, std::string_view bytes) : code(std::make_shared<Code>()) {
    WireReader reader(bytes);
    parameters.resize(reader.count());
    for (Parameter& parameter : parameters) {
        parameter = {reader.word(), reader.word()};
        require(uint64_t{parameter.offset} + parameter.size <= kMostParameterBytes, "the parameters are too large");
        parameter_bytes = std::max(parameter_bytes, parameter.offset + parameter.size);
    }
    code->shared.resize(reader.count());
    require(code->shared.size() <= kMostSharedVariables, "there are too many shared variables");
    for (SharedVariable& variable : code->shared) {
        variable = {std::string(reader.text()), reader.word(), reader.word()};
        require(uint64_t{variable.offset} + variable.size <= INT32_MAX, "the shared variables are too large");
        // Reserved memory is named after a special register, and does not count against the kernel's limit.
        if (variable.size != 0 && variable.name[0] != '%') {
            static_shared_bytes = std::max(static_shared_bytes, variable.offset + variable.size);
        }
    }
    code->constants.resize(reader.count());
    for (Lanes& constant : code->constants) {
        constant.bits.fill(read_address(reader, image, code->shared));
    }
    const std::vector<Instruction> patterns = read_forms(reader, *code);
    for (uint32_t count = reader.count(); count > 0; --count) {
        const uint64_t address = image.first_function + reader.word() * kFunctionSpacing;
        code->function_at[address] = static_cast<uint32_t>(code->functions.size());
        code->functions.push_back(FunctionReader(reader, *code, patterns).read());
    }
    require(!code->functions.empty(), "there is no kernel");
}

}  // namespace ptxlint
