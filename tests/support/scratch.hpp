#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "core/errors.hpp"

namespace driftback::test {

/// A test with a folder of its own.
class WithFiles : public testing::Test {
protected:
    WithFiles() { std::filesystem::create_directories(folder_); }
    ~WithFiles() override { std::filesystem::remove_all(folder_); }

    std::filesystem::path file(const std::string& name, const std::string& contents) const {
        std::ofstream(folder_ / name, std::ios::binary) << contents;
        return folder_ / name;
    }

private:
    std::filesystem::path folder_ =
        std::filesystem::temp_directory_path() / ("driftback-test-" + std::to_string(getpid()));
};

/// The message of the InputError that `call` throws.
template <class Call>
std::string refusal(const Call& call) {
    try {
        call();
    } catch (const InputError& error) {
        return error.what();
    }
    return "(accepted)";
}

}  // namespace driftback::test
