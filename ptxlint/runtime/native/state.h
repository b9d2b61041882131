// What the stand-in device keeps. Only this folder sees it.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "channel.h"
#include "device.h"
#include "sightings.h"

namespace ptxlint::runtime {

struct Kernel {
    Module* module = nullptr;
    std::string name;
    int64_t most_dynamic_shared_bytes = -1;  // until the program sets it

    // These are set by `translate`.
    bool is_fetched = false;
    Result translated;
    std::string key;  // the host's, which is the same in every process
    std::string code;
    std::vector<int64_t> are_floats;  // by parameter
    Layout layout;
    std::unique_ptr<Program> program;

    std::map<std::string, std::vector<std::string>> answers;  // the host's, by the question
    Sightings sightings;
};

struct Module {
    std::vector<std::string> texts;
    std::vector<std::string_view> fatbins;
    std::string description;

    // These are set on first use.
    bool is_sent = false;
    Result loaded;
    std::string key;
    std::string image_bytes;
    std::unique_ptr<Image> image;

    std::map<std::string, Kernel, std::less<>> kernels;
};

struct State {
    std::recursive_mutex mutex;
    Channel host;
    Device device;
    Properties properties;
    uint64_t machine_bytes = 0;
    bool skips_launches = false;
    std::deque<Module> modules;
    std::set<std::string> said;
};

// Callers hold `lock()`.
State& state();

// Gives the kernel its `program`.
Result translate(Kernel& kernel);
// Puts a question about a translated kernel to the host, unless its answer is known.
Result inquire(Kernel& kernel, std::string_view question, const std::vector<int64_t>& numbers,
               std::vector<int64_t>& answer);

}  // namespace ptxlint::runtime
