#include "calls.h"

#include <new>
#include <utility>

#include "error_names.h"

namespace ptxlint::cudart {
namespace {

Error sticky_error = Error::kSuccess;
thread_local Error last_error = Error::kSuccess;
thread_local const char* call_name = "";

}  // namespace

Error query(Body body, const char* name) {
    const runtime::Locked locked = runtime::lock();
    const char* outer_name = std::exchange(call_name, name);
    Error result = Error::kSuccess;
    try {
        body();
    } catch (const Error& error) {
        result = last_error = error;
    } catch (const std::bad_alloc&) {
        result = last_error = Error::kMemoryAllocation;
    }
    call_name = outer_name;
    return result;
}

Error call(Body body, const char* name) {
    return query(
        [&] {
            require(sticky_error == Error::kSuccess, sticky_error);
            body();
        },
        name);
}

const char* current_call() { return call_name; }

void set_sticky_error(Error error) { sticky_error = error; }
bool has_sticky_error() { return sticky_error != Error::kSuccess; }

void fail(Error error) { throw Error{error}; }

void require(bool condition, Error error) {
    if (!condition) {
        fail(error);
    }
}

void require_device(int ordinal) { require(ordinal == 0, Error::kInvalidDevice); }

void fail_and_report(Error error, const std::string& cause) {
    runtime::remark(std::string(call_name) + " failed with " + error_name(error) + ", as on a GPU: " + cause);
    fail(error);
}

void fail_as_not_provided(const std::string& feature) {
    runtime::not_provided(std::string(call_name) + " with " + feature);
    fail(Error::kNotSupported);
}

extern "C" {

Error cudaGetLastError() { return std::exchange(last_error, Error::kSuccess); }
Error cudaPeekAtLastError() { return last_error; }
const char* cudaGetErrorName(Error error) { return error_name(error); }
const char* cudaGetErrorString(Error error) { return error_text(error); }

}  // extern "C"

}  // namespace ptxlint::cudart
