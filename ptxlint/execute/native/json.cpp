#include "json.h"

#include <algorithm>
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
    open('"');
    text_.append(name).append("\":");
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
    text_.resize(start + (size + 2) / 3 * 4);
    char* digit = text_.data() + start;
    const auto write_group = [&](const uint8_t* three) {
        const uint32_t group = three[0] << 16U | three[1] << 8U | three[2];
        *digit++ = kDigits[group >> 18U];
        *digit++ = kDigits[group >> 12U & 63U];
        *digit++ = kDigits[group >> 6U & 63U];
        *digit++ = kDigits[group & 63U];
    };
    const size_t left = size % 3;
    for (size_t at = 0; at < size - left; at += 3) {
        write_group(source + at);
    }
    if (left != 0) {
        std::array<uint8_t, 3> last{};
        std::copy_n(source + size - left, left, last.begin());
        write_group(last.data());
        std::fill_n(digit - (3 - left), 3 - left, '=');
    }
    text_ += '"';
}

void JsonWriter::value(double number) {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    value(std::isnan(number) ? "nan" : std::string_view(digits.data(), end - digits.data()));
}

}  // namespace ptxlint
