#include "roles.h"

#include <algorithm>

#include "../step.h"

namespace ptxlint {

namespace {

bool is_integer(std::string_view type) { return !type.empty() && (type[0] == 's' || type[0] == 'u'); }

Role role_of(const Form& form) {
    const std::string& name = form.name();
    if (name == "mov") {
        return form.sizes().size() == 2 && form.sizes()[1] > 1 ? Role::kPacks : Role::kCopies;
    }
    if (name == "cvt" && std::all_of(form.types().begin(), form.types().end(), is_integer)) {
        return Role::kCopies;
    }
    if ((name == "mul" || name == "mad") && is_integer(form.type()) && form.slots() > 2) {
        return Role::kMultiplies;
    }
    if (name == "or" && form.has("pred")) {
        return Role::kEither;
    }
    if (name == "testp" || (name == "setp" && (form.has("nan") || form.has("num")))) {
        return Role::kClassifies;
    }
    if (name == "frame" && form.has("copy")) {
        return Role::kCopiesFrame;
    }
    if (name == "cp") {
        return form.slots() > 4 ? Role::kCopiesMemory : Role::kDrops;
    }
    constexpr std::pair<std::string_view, Role> kRoles[] = {
        {"and", Role::kMasks},    {"or", Role::kCombines},   {"prmt", Role::kPacks},     {"bfi", Role::kPacks},
        {"selp", Role::kSelects}, {"setp", Role::kCompares}, {"shfl", Role::kShuffles},  {"redux", Role::kReduces},
        {"ld", Role::kLoads},     {"ldu", Role::kLoads},     {"st", Role::kStores},      {"atom", Role::kUpdates},
        {"red", Role::kUpdates},  {"mma", Role::kDrops},     {"wmma", Role::kDrops},     {"ldmatrix", Role::kDrops},
        {"vote", Role::kDrops},   {"match", Role::kDrops},   {"movmatrix", Role::kDrops}};
    const auto* found = std::find_if(std::begin(kRoles), std::end(kRoles), [&](auto row) { return row.first == name; });
    return found == std::end(kRoles) ? Role::kComputes : found->second;
}

}  // namespace

const Roles::Description& Roles::of(const Code& code, const Instruction& instruction) {
    descriptions_.resize(code.forms.size());
    std::optional<Description>& description = descriptions_[instruction.form];
    if (!description) {
        const Form& form = code.forms[instruction.form];
        // Only a form that has a handler is known to have the operands that its name implies.
        const Role role = instruction.run != nullptr ? role_of(form) : Role::kDrops;
        description = {role, space_of(form), std::min(type_bits(form.type()), 64U) / 8, form.slots()};
    }
    return *description;
}

bool Roles::has_effect(const Code& code, const Instruction& instruction) {
    const Description& description = of(code, instruction);
    if (description.role == Role::kStores) {
        return description.space != Space::kLocal && description.space != Space::kParam;
    }
    return description.role == Role::kUpdates || description.role == Role::kCopiesMemory ||
           instruction.flow == Flow::kExit || instruction.flow == Flow::kBarrier;
}

// The code is laid out so that all that a branch decides lies before the place where its sides meet again.
const Span& Roles::decided_by(const Code& code, uint32_t pc) {
    const auto [place, is_new] = spans_.try_emplace(pc, Span{pc, pc + 1, false});
    Span& span = place->second;
    for (uint32_t at = pc; is_new && at < span.end; ++at) {
        if (const Instruction& instruction = code.instructions[at]; instruction.flow == Flow::kBranch) {
            span.start = std::min(span.start, instruction.target);
            span.end = std::max(span.end, instruction.target);
        }
    }
    for (uint32_t at = span.start; is_new && at < span.end; ++at) {
        span.has_effect |= has_effect(code, code.instructions[at]);
    }
    return span;
}

}  // namespace ptxlint
