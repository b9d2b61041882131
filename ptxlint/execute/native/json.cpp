#include "json.h"

#include <array>
#include <charconv>
#include <cmath>

namespace ptxlint {

void JsonWriter::separate() {
    if (!text_.empty() && text_.back() != '{' && text_.back() != '[' && text_.back() != ':') {
        text_ += ',';
    }
}

void JsonWriter::open(char bracket) {
    separate();
    text_ += bracket;
}

JsonWriter& JsonWriter::key(std::string_view name) {
    value(name);
    text_ += ':';
    return *this;
}

void JsonWriter::null() {
    separate();
    text_ += "null";
}

void JsonWriter::value(std::string_view text) {
    open('"');
    for (const char character : text) {
        const auto code = static_cast<unsigned char>(character);
        if (code < ' ' || code == '"' || code == '\\') {
            text_ += {'\\', 'u', '0', '0', "0123456789abcdef"[code / 16], "0123456789abcdef"[code % 16]};
        } else {
            text_ += character;
        }
    }
    text_ += '"';
}

void JsonWriter::bytes(const void* data, size_t size) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const auto* source = static_cast<const uint8_t*>(data);
    open('"');
    const size_t start = text_.size();
    text_.resize(start + (size + 2) / 3 * 4, '=');
    char* digit = text_.data() + start;
    for (size_t at = 0; at < size; at += 3, digit += 4) {
        const size_t left = size - at;
        const uint32_t group =
            source[at] << 16U | (left > 1 ? source[at + 1] << 8U : 0) | (left > 2 ? source[at + 2] : 0);
        for (size_t place = 0; place < 4 && place <= left; ++place) {
            digit[place] = kDigits[group >> (18 - 6 * place) & 63U];
        }
    }
    text_ += '"';
}

void JsonWriter::value(double number) {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    value(std::isnan(number) ? "nan" : std::string_view(digits.data(), end - digits.data()));
}

}  // namespace ptxlint
