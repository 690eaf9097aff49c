#pragma once

#include <optional>
#include <string>

#include "core/stopwatch.hpp"

namespace driftback {

/// Writes a line to standard error, from the first rank only.
void say(const std::string& message);

/// A stage's progress on standard error: a bar on a terminal, and in a log lines that grow sparser.
class Progress {
public:
    explicit Progress(std::string stage);
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    /// With a unit, the rate is shown too.
    void report(double done, double total, const std::string& unit = "");
    void finish();

private:
    std::string line(double done) const;

    std::string stage_;
    Stopwatch watch_;
    std::optional<double> first_done_;  // a resumed stage does not start from nothing
    double total_ = 1;
    std::string unit_;
    double next_line_;
};

}  // namespace driftback
