// The device's life, its properties and its memory.
#include "device.h"

#include <pthread.h>

#include <new>

#include "state.h"

namespace ptxlint::runtime {
namespace {

void greet_the_host(State& fresh) {
    const std::vector<std::string> answer = fresh.host.ask({"hello"});
    const std::vector<int64_t> numbers = unpacked(answer.at(1));
    fresh.properties.name = answer[0];
    fresh.properties.memory_bytes = static_cast<uint64_t>(numbers.at(0));
    fresh.machine_bytes = static_cast<uint64_t>(numbers.at(1));
    fresh.skips_launches = numbers.at(2) != 0;
    for (size_t part = 2; part + 1 < answer.size(); part += 2) {
        const std::vector<int64_t> pair = unpacked(answer[part + 1]);
        fresh.properties.attributes.push_back(
            {static_cast<int>(pair.at(0)), answer[part], static_cast<int>(pair.at(1))});
    }
    fresh.device.multiprocessors = static_cast<unsigned>(fresh.properties.attribute("MULTIPROCESSOR_COUNT"));
}

void restart_in_child() {
    // The copy of the mutex belongs to a thread of the parent.
    new (&state().mutex) std::recursive_mutex;
    state().host.disconnect();
}

State* make_state() {
    auto* fresh = new State;
    greet_the_host(*fresh);
    pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); }, restart_in_child);
    return fresh;
}

void say_once(const Message& message) {
    const Locked device = lock();
    std::string whole;
    for (const std::string_view part : message) {
        whole += part;
    }
    if (state().said.insert(whole).second) {
        state().host.tell(message);
    }
}

}  // namespace

State& state() {
    static State* const immortal = make_state();
    return *immortal;
}

Locked lock() { return {state().mutex, state().device}; }

int Properties::attribute(int number) const {
    for (const Attribute& each : attributes) {
        if (each.number == number) {
            return each.value;
        }
    }
    return 0;
}

int Properties::attribute(std::string_view wanted) const {
    for (const Attribute& each : attributes) {
        if (each.name == wanted) {
            return each.value;
        }
    }
    return 0;
}

const Properties& properties() { return state().properties; }

uint64_t allocate(uint64_t size, Placement placement, std::string name) {
    const Locked device = lock();
    const uint64_t room = std::min(properties().memory_bytes, state().machine_bytes);
    const uint64_t live = device->memory.live_bytes();
    const bool fits = size <= room && live <= room - size;
    const uint64_t address = fits ? device->memory.allocate(size, placement, std::move(name)) : 0;
    if (address == 0) {
        say_once({"no-room", std::to_string(size), std::to_string(live)});
    }
    return address;
}

void not_provided(std::string_view call) { say_once({"not-provided", call}); }

void problem(std::string_view message, std::string_view path, uint32_t line) {
    say_once({"problem", message, path, std::to_string(line)});
}

void remark(std::string_view message) { say_once({"remark", message}); }

}  // namespace ptxlint::runtime
