#include "form.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ptxlint {

namespace {

constexpr std::pair<std::string_view, unsigned> kTypes[] = {
    {"b1", 1},      {"s2", 2},      {"u2", 2},      {"s4", 4},     {"u4", 4},       {"b8", 8},      {"s8", 8},
    {"u8", 8},      {"b16", 16},    {"s16", 16},    {"u16", 16},   {"b32", 32},     {"s32", 32},    {"u32", 32},
    {"b64", 64},    {"s64", 64},    {"u64", 64},    {"b128", 128}, {"s16x2", 32},   {"u16x2", 32},  {"f16", 16},
    {"f16x2", 32},  {"bf16", 16},   {"bf16x2", 32}, {"tf32", 32},  {"f32", 32},     {"f32x2", 64},  {"f64", 64},
    {"e4m3", 8},    {"e5m2", 8},    {"e3m2", 8},    {"e2m3", 8},   {"e2m1", 4},     {"ue8m0", 8},   {"e4m3x2", 16},
    {"e5m2x2", 16}, {"e3m2x2", 16}, {"e2m3x2", 16}, {"e2m1x2", 8}, {"ue8m0x2", 16}, {"e4m3x4", 32}, {"e5m2x4", 32},
    {"e3m2x4", 32}, {"e2m3x4", 32}, {"e2m1x4", 16},
};

}  // namespace

unsigned type_bits(std::string_view type) {
    for (const auto& [name, bits] : kTypes) {
        if (name == type) {
            return bits;
        }
    }
    return 0;
}

Form::Form(std::string_view opcode, std::vector<unsigned> sizes) : sizes_(std::move(sizes)) {
    size_t dot = opcode.find('.');
    name_ = opcode.substr(0, dot);
    while (dot != std::string_view::npos) {
        opcode.remove_prefix(dot + 1);
        dot = opcode.find('.');
        const std::string& qualifier = qualifiers_.emplace_back(opcode.substr(0, dot));
        if (qualifier == "pred" || type_bits(qualifier) != 0) {
            types_.push_back(qualifier);
        }
    }
}

bool Form::has(std::string_view qualifier) const {
    return std::find(qualifiers_.begin(), qualifiers_.end(), qualifier) != qualifiers_.end();
}

std::optional<unsigned> Form::choice(std::initializer_list<std::string_view> choices) const {
    for (const std::string& qualifier : qualifiers_) {
        const auto* found = std::find(choices.begin(), choices.end(), qualifier);
        if (found != choices.end()) {
            return static_cast<unsigned>(found - choices.begin());
        }
    }
    return std::nullopt;
}

std::string_view Form::type() const { return types_.empty() ? std::string_view() : types_.back(); }

unsigned Form::slots() const { return std::accumulate(sizes_.begin(), sizes_.end(), 0U); }

}  // namespace ptxlint
