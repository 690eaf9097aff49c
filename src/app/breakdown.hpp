#pragma once

#include <optional>
#include <string>

#include "app/ensemble_plan.hpp"
#include "ensemble/march.hpp"

namespace driftback {

/// Which of the formulas has no real value at the breakdown's sites, why, when and where. With `poles`, one
/// that is infinite at a finite state counts too.
std::optional<std::string> formula_at_fault(const Problem& problem, const std::vector<Typed>& formulas,
                                            const Points& sites, bool poles);

/// The message for a run of so many steps that broke down.
std::string explain(const Problem& problem, const EnsemblePlan& plan, const std::vector<double>& times,
                    const Breakdown& breakdown);

}  // namespace driftback
