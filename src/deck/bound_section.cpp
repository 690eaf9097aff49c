#include <fmt/format.h>

#include <string>

#include "deck/sections.hpp"
#include "measure/bound.hpp"

namespace driftback {
namespace {

constexpr int most_audited_dimension = 128;

std::string why_not_audited(const Problem& problem) {
    using Start = ReverseSettings::Start;
    const ReverseSettings& reverse = *problem.reverse;
    if (reverse.chain)
        return fmt::format(
            R"(it is for the "sde" and "ode" samplers, and does not cover the long steps of "{}")",
            reverse.sampler);
    if (!is_additive(problem.sde)) return "it needs noise that does not depend on the state";
    if (!isotropic_noise(problem.sde))
        return "it needs the same independent noise in every component, G = g(t) I";
    if (!problem.domain.axes.empty() || !problem.sde.nonnegative.empty())
        return "it is for an SDE with no walls and no truncation";
    if (reverse.start == Start::encoded ||
        (reverse.start == Start::forward && problem.first_reverse_time() < problem.sde.t_end))
        return "the distance from p_T to the particles that the run starts from is not known";
    return "";
}

}  // namespace

void settle_truth(Deck& deck, const Problem& problem) {
    const bool grid = problem.grid && !problem.grid->steady;
    const bool exact = problem.exact_law() && !(problem.linear && problem.linear->flat_direction(
                                                                      problem.data.law, problem.sde.t_end));
    deck.settle("bound.truth", {std::string(exact ? "exact" : (grid ? "grid" : "none"))});
    const std::string& truth = deck.text("bound.truth");
    if (truth == "exact" && !exact)
        deck.fail("bound.truth", R"(= "exact" needs the density of p_t in closed form)");
    if (truth == "grid" && !grid)
        deck.fail("bound.truth", R"(= "grid" needs a [fokker_planck] section that is not steady)");
    const bool audited = deck.text("reverse.sampler") == "sde" || deck.text("reverse.sampler") == "ode";
    if (!audited || (truth != "none" && problem.data.law.has_density())) return;
    deck.settle("reverse.t_min",
                {problem.sde.jumps && problem.sde.preset->levels > 1 ? problem.sde.preset->end_of_level(0)
                                                                     : problem.sde.t_end / 1000});
    if (deck.number("reverse.t_min") > 0) return;
    deck.fail("reverse.t_min", truth == "none"
                                   ? "must be above 0 for [bound], since the denoising loss diverges there"
                                   : "must be above 0 for [bound], since data with no density have no score");
}

BoundSettings read_bound(Deck& deck, const Problem& problem) {
    BoundSettings bound{why_not_audited(problem),
                        deck.chosen<BoundSettings::Truth>("bound.truth", {"exact", "grid", "none"}),
                        deck.count("bound.samples") / 16 * 16,
                        static_cast<int>(deck.count("bound.times")),
                        read_points_key(deck, "bound", problem),
                        static_cast<int>(deck.count("bound.repeats"))};
    if (!bound.why_not.empty()) return bound;
    if (problem.dimension() > most_audited_dimension)
        deck.fail("bound", fmt::format("takes at most {} dimensions", most_audited_dimension));
    if (Noising::needs_paths(problem.sde, problem.linear) &&
        bound.samples * bound.times * problem.dimension() > 1 << 28)
        deck.fail("bound.samples", "times bound.times would hold over 2 GB of paths");
    if (!problem.train || problem.train->audit_steps.empty()) return bound;
    if (problem.score->kind != ScoreKind::network || problem.score->network != nullptr)
        deck.fail("train.audit_steps", "needs [reverse] to use the network of [train]");
    if (problem.reverse->start == ReverseSettings::Start::forward)
        deck.fail(
            "train.audit_steps",
            R"(needs reverse.start = "prior" or "exact", since each audit runs an ensemble of its own)");
    return bound;
}

}  // namespace driftback
