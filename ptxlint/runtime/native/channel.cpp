#include "channel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace ptxlint::runtime {
namespace {

constexpr int kUnchecked = 2;

[[noreturn]] void give_up(const char* reason) {
    static_cast<void>(std::fprintf(stderr, "error: this process uses ptxlint's stand-in GPU, but %s\n", reason));
    _exit(kUnchecked);
}

[[noreturn]] void lose_the_host() { give_up("its `ptxlint run` has ended"); }

void append_size(std::string& bytes, uint64_t size) { bytes += packed({static_cast<int64_t>(size)}); }

}  // namespace

void Channel::connect() {
    const char* folder = std::getenv("PTXLINT_RUN_FOLDER");
    if (folder == nullptr) {
        give_up("PTXLINT_RUN_FOLDER is not set; start it with `ptxlint run`, and let that variable through");
    }
    // A socket's address holds 108 bytes, and the temporary folder's path may be longer.
    const int opened = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const std::string path = "/proc/self/fd/" + std::to_string(opened) + "/socket";
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    path.copy(address.sun_path, path.size());
    socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (opened < 0 || socket_ < 0 || ::connect(socket_, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
        give_up("it cannot reach `ptxlint run`");
    }
    close(opened);
}

void Channel::disconnect() {
    if (socket_ >= 0) {
        close(socket_);
    }
    socket_ = -1;
}

void Channel::tell(const Message& message) {
    if (socket_ < 0) {
        connect();
    }
    std::string bytes;
    append_size(bytes, message.size());
    for (const std::string_view part : message) {
        append_size(bytes, part.size());
    }
    for (const std::string_view part : message) {
        bytes += part;
    }
    for (std::string_view rest = bytes; !rest.empty();) {
        const ssize_t sent = send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
        if (sent >= 0) {
            rest.remove_prefix(static_cast<size_t>(sent));
        } else if (errno != EINTR) {
            lose_the_host();
        }
    }
}

std::vector<std::string> Channel::ask(const Message& message) {
    tell(message);
    uint64_t count = 0;
    receive(&count, sizeof count);
    std::vector<uint64_t> sizes(count);
    receive(sizes.data(), count * sizeof(uint64_t));
    std::vector<std::string> parts;
    for (const uint64_t size : sizes) {
        receive(parts.emplace_back(size, '\0').data(), size);
    }
    return parts;
}

void Channel::wait_for_the_end() {
    static_cast<void>(std::fflush(stdout));
    for (char byte = 0;;) {
        receive(&byte, 1);
    }
}

void Channel::receive(void* bytes, size_t size) const {
    for (size_t done = 0; done < size;) {
        const ssize_t received = recv(socket_, static_cast<char*>(bytes) + done, size - done, 0);
        if (received > 0) {
            done += static_cast<size_t>(received);
        } else if (received == 0 || errno != EINTR) {
            lose_the_host();
        }
    }
}

std::string packed(const std::vector<int64_t>& numbers) {
    return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(int64_t)};
}

std::vector<int64_t> unpacked(std::string_view bytes) {
    std::vector<int64_t> numbers(bytes.size() / sizeof(int64_t));
    bytes.copy(reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(int64_t));
    return numbers;
}

}  // namespace ptxlint::runtime
