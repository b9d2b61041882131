// `device.h` for ctypes. `python/library.py` has the same signatures.
#include <cstring>

#include "device.h"

namespace {

namespace runtime = ptxlint::runtime;

std::string& last_message() {
    thread_local std::string message;
    return message;
}

int status_of(runtime::Result result) {
    last_message() = std::move(result.message);
    return static_cast<int>(result.status);
}

int64_t at(const void* numbers, int position) {
    int64_t number = 0;
    std::memcpy(&number, static_cast<const char*>(numbers) + (position * sizeof number), sizeof number);
    return number;
}

// The elements of two strided arrays of one shape.
struct Strided {
    uint64_t size;
    int rank;
    const void* shape;
    const void* first_strides;
    const void* second_strides;

    // Makes one element of the innermost axes that are contiguous in both.
    void merge_inner_axes() {
        for (; rank > 0; --rank) {
            const auto is_dense = [&](const void* strides) {
                return at(strides, rank - 1) == static_cast<int64_t>(size);
            };
            if (at(shape, rank - 1) != 1 && !(is_dense(first_strides) && is_dense(second_strides))) {
                return;
            }
            size *= static_cast<uint64_t>(at(shape, rank - 1));
        }
    }

    template <typename Visit>
    [[nodiscard]] bool all(uint64_t first, uint64_t second, const Visit& visit, int axis = 0) const {
        if (axis == rank) {
            return size == 0 || visit(first, second, size);
        }
        for (int64_t index = 0; index < at(shape, axis); ++index) {
            if (!all(first, second, visit, axis + 1)) {
                return false;
            }
            first += static_cast<uint64_t>(at(first_strides, axis));
            second += static_cast<uint64_t>(at(second_strides, axis));
        }
        return true;
    }
};

}  // namespace

extern "C" {

const char* ptxlint_message() { return last_message().c_str(); }

const char* ptxlint_properties() {
    const runtime::Properties& properties = runtime::properties();
    std::string& text = last_message();
    text = properties.name + "\n" + std::to_string(properties.memory_bytes);
    for (const auto& [number, name, value] : properties.attributes) {
        text += "\n" + std::to_string(number) + " " + name + " " + std::to_string(value);
    }
    return text.c_str();
}

uint64_t ptxlint_allocate(uint64_t size, int placement, const char* name) {
    return runtime::allocate(size, static_cast<ptxlint::Placement>(placement), name);
}

bool ptxlint_adopt(void* data, uint64_t size, const char* name) {
    return runtime::lock()->memory.adopt(data, size, name);
}

bool ptxlint_free(uint64_t address) { return runtime::lock()->memory.free(address); }

uint64_t ptxlint_live_bytes() { return runtime::lock()->memory.live_bytes(); }

void* ptxlint_bytes(uint64_t address, uint64_t size) { return runtime::lock()->memory.bytes(address, size); }

bool ptxlint_write(uint64_t address, const char* source, uint64_t size) {
    return runtime::lock()->memory.write(address, source, size);
}

bool ptxlint_fill(uint64_t address, int byte, uint64_t size) {
    return runtime::lock()->memory.fill(address, static_cast<uint8_t>(byte), size);
}

bool ptxlint_copy(uint64_t destination, uint64_t source, uint64_t size, int rank, const void* shape,
                  const void* destination_strides, const void* source_strides) {
    const runtime::Locked device = runtime::lock();
    Strided elements{size, rank, shape, destination_strides, source_strides};
    elements.merge_inner_axes();
    return elements.all(destination, source, [&](uint64_t to, uint64_t from, uint64_t bytes) {
        return device->memory.copy(to, from, bytes);
    });
}

bool ptxlint_mark_written(uint64_t address, uint64_t size, int rank, const void* shape, const void* strides) {
    const runtime::Locked device = runtime::lock();
    Strided elements{size, rank, shape, strides, strides};
    elements.merge_inner_axes();
    return elements.all(address, address, [&](uint64_t start, uint64_t, uint64_t bytes) {
        return device->memory.mark_written(start, bytes);
    });
}

// `numbers` has the fields of `Texels`, then the integers of `Sampling`, in `python/device.py`.
uint64_t ptxlint_create_texture(const void* numbers, const void* border) {
    using ptxlint::Texture;
    auto read = [numbers, position = 0]() mutable { return static_cast<uint64_t>(at(numbers, position++)); };
    auto read_narrow = [&read] { return static_cast<uint32_t>(read()); };
    Texture texture;
    texture.levels = {{read(), read_narrow(), read_narrow(), read_narrow(), read()}};
    texture.shape = read() != 0 ? Texture::Shape::kBuffer : Texture::Shape::kArray;
    texture.kind = static_cast<Texture::Kind>(read());
    texture.channels = read_narrow();
    texture.channel_bits = read_narrow();
    for (Texture::Addressing& addressing : texture.addressing) {
        addressing = static_cast<Texture::Addressing>(read());
    }
    texture.filter = static_cast<Texture::Filter>(read());
    texture.has_normalized_coordinates = read() != 0;
    texture.reads_normalized_floats = read() != 0;
    texture.is_srgb = read() != 0;
    std::memcpy(texture.border.data(), border, sizeof texture.border);
    return runtime::lock()->textures.create(std::move(texture));
}

bool ptxlint_destroy_texture(uint64_t handle) { return runtime::lock()->textures.destroy(handle); }

runtime::Module* ptxlint_load_ptx(const char* const* texts, int count, const char* description) {
    return runtime::load_ptx({texts, texts + count}, description);
}

int ptxlint_find_variable(runtime::Module* module, const char* name, uint64_t* address_and_size) {
    ptxlint::Image::Variable variable;
    const int status = status_of(runtime::find_variable(module, name, variable));
    address_and_size[0] = variable.address;
    address_and_size[1] = variable.size;
    return status;
}

runtime::Kernel* ptxlint_find_kernel(runtime::Module* module, const char* name) {
    return runtime::find_kernel(module, name);
}

int ptxlint_layout(runtime::Kernel* kernel, const ptxlint::Program::Parameter** parameters, uint64_t* count) {
    const runtime::Layout* layout = nullptr;
    const int status = status_of(runtime::layout_of(kernel, layout));
    *parameters = layout->parameters.data();
    *count = layout->parameters.size();
    return status;
}

int ptxlint_attributes(runtime::Kernel* kernel, runtime::Attributes* attributes) {
    return status_of(runtime::attributes_of(kernel, *attributes));
}

int ptxlint_opt_in_to_shared(runtime::Kernel* kernel, int64_t dynamic_bytes) {
    return status_of(runtime::opt_in_to_shared(kernel, dynamic_bytes));
}

int ptxlint_resident_blocks(runtime::Kernel* kernel, uint32_t threads, uint64_t dynamic_bytes, uint32_t* blocks) {
    return status_of(runtime::resident_blocks(kernel, threads, dynamic_bytes, *blocks));
}

// `numbers` has the fields of a Configuration, then the two hashes of a Context.
int ptxlint_launch(runtime::Kernel* kernel, const void* numbers, const char* parameters, uint64_t parameter_bytes,
                   const char* path, uint32_t line, const char* test, const char* details, bool is_on_gpu) {
    auto read = [numbers, position = 0]() mutable { return at(numbers, position++); };
    const runtime::Configuration configuration{{read(), read(), read()}, {read(), read(), read()}, read(), read() != 0};
    const runtime::Context context{
        path, line, test, details, static_cast<uint64_t>(read()), static_cast<uint64_t>(read())};
    if (is_on_gpu) {
        runtime::note_launch(kernel, configuration, {parameters, parameter_bytes}, context);
        return 0;
    }
    return status_of(runtime::launch(kernel, configuration, {parameters, parameter_bytes}, context));
}

// The answer is the last message.
int ptxlint_ask(const char* service, const char* request) {
    return static_cast<int>(runtime::ask(service, request, last_message()).status);
}

void ptxlint_not_provided(const char* call) { runtime::not_provided(call); }

void ptxlint_problem(const char* message, const char* path, uint32_t line) { runtime::problem(message, path, line); }

void ptxlint_remark(const char* message) { runtime::remark(message); }

}  // extern "C"
