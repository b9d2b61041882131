#include "printf.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../memory/areas.h"

namespace ptxlint {

namespace {

constexpr size_t kLongestString = 1U << 20U;
constexpr long kWidestField = 4096;

class Formatter {
public:
    Formatter(Warp& warp, unsigned lane, uint64_t arguments) : warp_(warp), lane_(lane), next_(arguments) {}

    Printed format(const std::string& format) {
        for (const char* at = format.c_str(); *at != '\0';) {
            if (*at != '%') {
                printed_.text += *at++;
            } else {
                at = convert(at);
            }
        }
        return printed_;
    }

private:
    template <class T> T argument() {
        next_ = (next_ + sizeof(T) - 1) / sizeof(T) * sizeof(T);
        T value{};
        if (const uint8_t* bytes = peek(warp_, lane_, next_, sizeof(T))) {
            std::memcpy(&value, bytes, sizeof(T));
        }
        next_ += sizeof(T);
        ++printed_.arguments;
        return value;
    }

    // A width or a precision.
    long number(const char*& at) {
        if (*at == '*') {
            ++at;
            return std::clamp<long>(argument<int32_t>(), -kWidestField, kWidestField);
        }
        long value = 0;
        for (; *at >= '0' && *at <= '9'; ++at) {
            value = std::min(10 * value + (*at - '0'), kWidestField);
        }
        return value;
    }

    template <class T> void append(const std::string& specification, T value) {
        const int size = std::snprintf(nullptr, 0, specification.c_str(), value);
        std::string text(static_cast<size_t>(std::max(size, 0)), '\0');
        std::snprintf(text.data(), text.size() + 1, specification.c_str(), value);
        printed_.text += text;
    }

    // The host's `printf` is given only a specification that was put together here.
    const char* convert(const char* start) {
        const char* at = start + 1 + std::strspn(start + 1, "#0- +");
        std::string specification(start, at);
        if (const long width = number(at); width != 0) {
            specification += std::to_string(width);
        }
        if (*at == '.') {
            const long precision = number(++at);
            specification += precision < 0 ? "" : "." + std::to_string(precision);
        }
        const std::string length(at, std::strspn(at, "hlztjL"));
        at += length.size();
        const char conversion = *at;
        if (conversion == '\0' || !append_argument(specification, length, conversion)) {
            printed_.text += conversion == '%' ? "%" : std::string(start, conversion == '\0' ? at : at + 1);
        }
        return conversion == '\0' ? at : at + 1;
    }

    bool append_argument(const std::string& specification, const std::string& length, char conversion) {
        if (std::strchr("diuoxX", conversion) != nullptr) {
            if (length.find_first_not_of('h') == std::string::npos) {
                append(specification + length.substr(0, 2) + conversion, argument<int32_t>());
            } else {
                append(specification + "ll" + conversion, static_cast<long long>(argument<int64_t>()));
            }
        } else if (std::strchr("eEfFgGaA", conversion) != nullptr) {
            append(specification + conversion, argument<double>());
        } else if (conversion == 'c') {
            append(specification + conversion, argument<int32_t>());
        } else if (conversion == 'p') {
            append("%#llx", static_cast<unsigned long long>(argument<uint64_t>()));
        } else if (conversion == 's') {
            const auto address = argument<uint64_t>();
            append(specification + conversion, address == 0 ? "(null)" : read_string(warp_, lane_, address).c_str());
        } else {
            return false;
        }
        return true;
    }

    Warp& warp_;
    unsigned lane_;
    uint64_t next_;
    Printed printed_;
};

}  // namespace

std::string read_string(Warp& warp, unsigned lane, uint64_t address) {
    std::string text;
    for (; text.size() < kLongestString; ++address) {
        const uint8_t* byte = peek(warp, lane, address, 1);
        if (byte == nullptr || *byte == 0) {
            break;
        }
        text += static_cast<char>(*byte);
    }
    return text;
}

Printed format_text(Warp& warp, unsigned lane, uint64_t format, uint64_t arguments) {
    return Formatter(warp, lane, arguments).format(read_string(warp, lane, format));
}

}  // namespace ptxlint
