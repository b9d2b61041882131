// Writes JSON.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace ptxlint {

class JsonWriter {
public:
    [[nodiscard]] const std::string& text() const { return text_; }

    JsonWriter& key(std::string_view name);
    void null();
    void value(std::string_view text);
    // As a string, since JSON has no NaN or infinity.
    void value(double number);
    // In base 64, which is far quicker to write and to read than a list of numbers.
    void bytes(const void* data, size_t size);

    template <class T> std::enable_if_t<std::is_integral_v<T>> value(T number) {
        separate();
        if constexpr (std::is_same_v<T, bool>) {
            text_ += number ? "true" : "false";
        } else {
            text_ += std::to_string(number);
        }
    }

    template <class T> JsonWriter& field(std::string_view name, const T& content) {
        key(name).value(content);
        return *this;
    }

    template <class Write> void object(Write write) {
        open('{');
        write();
        text_ += '}';
    }

    template <class Items, class Write> void list(const Items& items, Write write) {
        open('[');
        for (const auto& item : items) {
            write(item);
        }
        text_ += ']';
    }

    template <class Items> void list(const Items& items) {
        list(items, [&](const auto& item) { value(item); });
    }

private:
    void separate();
    void open(char bracket);

    std::string text_;
};

}  // namespace ptxlint
