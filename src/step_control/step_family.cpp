#include "step_control/step_family.hpp"

#include <algorithm>

namespace driftback {

StepFamily::Member StepFamily::on(std::vector<double> nominal) const {
    StepTimes fitted = time_structure.fitted(std::move(nominal), cell_share);
    Member member{dynamics, std::move(fitted.nominal)};
    member.dynamics.times = std::move(fitted.times);
    member.dynamics.breaks = !time_structure.breaks.empty();
    member.dynamics.poles = time_structure.poles;
    member.dynamics.pole_gap = fitted.pole_gap;
    return member;
}

bool StepFamily::fit_to(int steps) {
    time_structure = time_structure.briefer_than(time_structure.t_end / steps / 3);
    const bool affordable = std::ssize(time_structure.features) <= std::max(200, steps);
    if (!affordable) time_structure.features.clear();
    const std::size_t cells = time_structure.breaks.size() + time_structure.features.size();
    cell_share = 1 / std::max(100.0, static_cast<double>(cells));
    return affordable;
}

Dynamics refined(Dynamics dynamics) {
    dynamics.times = halved(dynamics.times);
    dynamics.pole_gap /= 4;
    return dynamics;
}

TimeStructure time_structure_of(const Sde& sde, const Observables& observables, const Mixture& start,
                                const Exprs& more) {
    Exprs formulas = sde.preset ? Exprs() : coefficients_of(sde);
    // It is the variance whose pole says how much lies beside it.
    const std::size_t entries = formulas.size();
    for (std::size_t k = sde.dimension(); k < entries; ++k) formulas.push_back(formulas[k] * formulas[k]);
    for (const Accumulator& accumulator : observables.accumulators) formulas.push_back(accumulator.of);
    TimeStructure structure = TimeStructure::of(formulas, sde.t_end, start);
    // A score is often singular where the run ends, and its steps know that.
    std::ranges::copy(TimeStructure::of(more, sde.t_end, start).breaks, std::back_inserter(structure.breaks));
    std::ranges::sort(structure.breaks);
    return structure;
}

}  // namespace driftback
