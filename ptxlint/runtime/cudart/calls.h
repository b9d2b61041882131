// What every call of the runtime does: it takes the device's lock, and turns a thrown Error into its result and into
// the thread's last error.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "abi.h"
#include "device.h"

// A second name for a call. With `--default-stream per-thread`, the headers add `_ptsz` or `_ptds` to many.
#define ALIAS(other_name, name) decltype(name) other_name __attribute__((alias(#name)))  // NOLINT(bugprone-macro-*)

namespace ptxlint::cudart {

// 12 or 13. The two libraries differ only in their file of `versions/`.
extern const int kMajorVersion;

// A lambda that is borrowed, which costs the compiler much less than a std::function.
class Body {
public:
    template <class Lambda>
    Body(const Lambda& lambda)
        : lambda_(&lambda), run_([](const void* erased) { (*static_cast<const Lambda*>(erased))(); }) {}
    void operator()() const { run_(lambda_); }

private:
    const void* lambda_;
    void (*run_)(const void*);
};

// Fails with the sticky error, if a kernel has left one.
Error call(Body body, const char* name = __builtin_FUNCTION());
// For the calls that still work after that.
Error query(Body body, const char* name = __builtin_FUNCTION());
const char* current_call();

void set_sticky_error(Error error);
bool has_sticky_error();

[[noreturn]] void fail(Error error);
void require(bool condition, Error error = Error::kInvalidValue);
void require_device(int ordinal);
// The report names the current call, since many programs never look at a result.
[[noreturn]] void fail_and_report(Error error, const std::string& cause);
[[noreturn]] void fail_as_not_provided(const std::string& feature);

// What a pointer that the program gave points at.
template <class Value> Value& at(Value* pointer) {
    require(pointer != nullptr);
    return *pointer;
}

template <class Value> void set_if_wanted(Value* pointer, const Value& value) {
    if (pointer != nullptr) {
        *pointer = value;
    }
}

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline void* pointer_to(uint64_t address) {
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The one value of a type. It is never destroyed, since the program's destructors may still make calls.
template <class State> State& lasting() {
    static auto* state = new State();
    return *state;
}

// The objects of one type that the program has handles to, so that a stale handle is refused and not followed.
template <class Object, Error kIfUnknown = Error::kInvalidResourceHandle> class Handles {
public:
    Object* add(Object object) {
        auto owned = std::make_unique<Object>(std::move(object));
        Object* handle = owned.get();
        objects_.emplace(handle, std::move(owned));
        return handle;
    }
    Object& operator[](const Object* handle) const {
        auto found = objects_.find(handle);
        require(found != objects_.end(), kIfUnknown);
        return *found->second;
    }
    // The object dies only after it has left the table, so its destructor may remove others.
    void remove(const Object* handle) { require(!objects_.extract(handle).empty(), kIfUnknown); }

private:
    std::unordered_map<const void*, std::unique_ptr<Object>> objects_;
};

}  // namespace ptxlint::cudart
