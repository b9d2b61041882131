// The socket to the host. A message is a list of byte strings, the first of which says what it is.
// `inputs/program/messages.py` lists them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ptxlint::runtime {

using Message = std::vector<std::string_view>;

// It connects on first use. If the host is gone, the process exits.
class Channel {
public:
    void tell(const Message& message);
    std::vector<std::string> ask(const Message& message);
    // Blocks until the host ends this process.
    [[noreturn]] void wait_for_the_end();
    // A forked child must not write into its parent's stream.
    void disconnect();

private:
    void connect();
    void receive(void* bytes, size_t size) const;

    int socket_ = -1;
};

// Numbers cross the socket as 64-bit integers, back to back.
std::string packed(const std::vector<int64_t>& numbers);
std::vector<int64_t> unpacked(std::string_view bytes);

}  // namespace ptxlint::runtime
