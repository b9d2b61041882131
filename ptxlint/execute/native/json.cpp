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

void JsonWriter::value(double number) {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
    value(std::isnan(number) ? "nan" : std::string_view(digits.data(), end - digits.data()));
}

}  // namespace ptxlint
