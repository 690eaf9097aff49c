#pragma once

#include <string>

#include "app/json.hpp"
#include "deck/problem.hpp"

namespace driftback {

/// What a finding calls the two sides.
struct Sides {
    std::string sample;  // a plural, such as "the samples"
    std::string data;
    std::string p;  // in the labels of KL
    std::string q;
};

/// Adds the `verdict` of all tests together, the `leading` measure, and the `finding` in words, which ends in
/// `caveat`.
void add_verdict(Json& measures, const Sides& sides, int dimension, const std::string& caveat);

/// A caveat, if a sampler that has learned the law behind a table cannot match it.
std::string caveat_on_table(const Data& data);

/// For a terminal: the table of measures, the reasons for those that are withheld, and the finding.
std::string measures_text(const Json& measures, const Sides& sides, const std::string& title);

}  // namespace driftback
