// The C functions that `binding.py` calls. One that fails gives null, and `ptxlint_text` then says why.
#include <cstring>
#include <deque>
#include <exception>

#include "executor.h"
#include "memory/sparse.h"

namespace {

using Page = ptxlint::SparsePages::Page;

struct Session {
    ptxlint::Device device;
    std::deque<ptxlint::Image> images;
    std::deque<ptxlint::Program> programs;
    std::string text;
    std::string printed;
    std::vector<Page> pages;
};

template <class Make> auto guarded(Session* session, Make make) -> decltype(make()) {
    try {
        return make();
    } catch (const std::exception& error) {
        session->text = error.what();
        return nullptr;
    }
}

}  // namespace

extern "C" {

Session* ptxlint_open() { return new (std::nothrow) Session(); }

void ptxlint_close(Session* session) { delete session; }

const char* ptxlint_text(Session* session) { return session->text.c_str(); }

const char* ptxlint_printed(Session* session) { return session->printed.c_str(); }

uint64_t ptxlint_allocate(Session* session, uint64_t size) {
    return session->device.memory.allocate(size, ptxlint::Placement::kUnwritten);
}

uint64_t ptxlint_reserve(Session* session, uint64_t size) {
    return session->device.memory.allocate(size, ptxlint::Placement::kSparse);
}

void ptxlint_rewind(Session* session) {
    ptxlint::Device& device = session->device;
    if (ptxlint::SparsePages* pages = device.memory.sparse_pages()) {
        pages->clear();
    }
    device.clock = 0;
    device.heap_bytes = ptxlint::Device().heap_bytes;
}

// Gives the `Page`s of sparse memory that were touched, which last until the next call, and sets `size` to their bytes.
const void* ptxlint_touched_pages(Session* session, uint64_t* size) {
    const ptxlint::SparsePages* sparse = session->device.memory.sparse_pages();
    return guarded(session, [&]() -> const void* {
        session->pages = sparse != nullptr ? sparse->contents() : std::vector<Page>();
        *size = session->pages.size() * sizeof(Page);
        return session->pages.data();
    });
}

// `bytes` are `Page`s.
const Session* ptxlint_preload(Session* session, const char* bytes, uint64_t size) {
    ptxlint::SparsePages* sparse = session->device.memory.sparse_pages();
    return guarded(session, [&] {
        for (uint64_t at = 0; sparse != nullptr && at + sizeof(Page) <= size; at += sizeof(Page)) {
            Page page;
            std::memcpy(&page, bytes + at, sizeof(Page));
            sparse->preload(page);
        }
        return session;
    });
}

bool ptxlint_free(Session* session, uint64_t address) { return session->device.memory.free(address); }

bool ptxlint_write(Session* session, uint64_t address, const char* bytes, uint64_t size) {
    return session->device.memory.write(address, bytes, size);
}

const uint8_t* ptxlint_bytes(Session* session, uint64_t address, uint64_t size) {
    return session->device.memory.bytes(address, size);
}

const ptxlint::Image* ptxlint_load_image(Session* session, const char* bytes, uint64_t size) {
    return guarded(session,
                   [&] { return &session->images.emplace_back(session->device, std::string_view(bytes, size)); });
}

uint64_t ptxlint_address_of(const ptxlint::Image* image, const char* name) {
    const ptxlint::Image::Variable* variable = image->find(name);
    return variable != nullptr ? variable->address : 0;
}

const ptxlint::Program* ptxlint_load_program(Session* session, const ptxlint::Image* image, const char* bytes,
                                             uint64_t size) {
    return guarded(session, [&] { return &session->programs.emplace_back(*image, std::string_view(bytes, size)); });
}

// `numbers` are the grid, the block, the shared bytes, whether it is cooperative, the counted blocks and the most
// steps.
const char* ptxlint_launch(Session* session, const ptxlint::Program* program, const uint64_t* numbers,
                           const char* parameters, uint64_t size, const char* controls, uint64_t controls_size) {
    return guarded(session, [&] {
        const auto number = [&](size_t at) { return static_cast<uint32_t>(numbers[at]); };
        ptxlint::Launch launch;
        launch.grid = {number(0), number(1), number(2)};
        launch.block = {number(3), number(4), number(5)};
        launch.shared_bytes = number(6);
        launch.is_cooperative = number(7) != 0;
        launch.counted_blocks = number(8);
        launch.most_steps = numbers[9];
        launch.parameters.assign(parameters, size);
        launch.controls = std::string_view(controls, controls_size);
        launch.print = [&](std::string_view text) { session->printed += text; };
        session->text = to_json(execute(session->device, *program, launch));
        return session->text.c_str();
    });
}

}  // extern "C"
