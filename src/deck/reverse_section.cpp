#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "deck/sections.hpp"

namespace driftback {
namespace {

ReverseSettings::Start read_start(Deck& deck, const Problem& problem) {
    using Start = ReverseSettings::Start;
    if (deck.has("reverse.given_x0") && deck.flag("reverse.given_x0")) {
        if (problem.data.stand_in) deck.fail("reverse.given_x0", "needs [data] to draw x₀ from");
        for (const char* key : {"reverse.start", "reverse.prior", "reverse.clip"}) {
            if (deck.has(key))
                deck.fail(key, "does not apply with given_x0: x₀ is drawn from the data, and x_T from x₀");
        }
        return Start::data;
    }
    const bool has_prior = problem.prior.has_value();
    const bool has_end = problem.exact_law() || (problem.grid && !problem.grid->steady);
    const std::string key = "reverse.start";
    if (problem.data.stand_in && !has_prior)
        deck.fail("reverse", "needs a [reverse.prior] section to start from, since there is no [data]");
    deck.settle(key, {std::string(has_prior ? "prior" : (has_end ? "exact" : "forward"))});
    const std::string& start = deck.text(key);
    if (start == "prior" && !has_prior)
        deck.fail(key,
                  "= \"prior\" needs a [reverse.prior] section, since only a preset has a prior of its own");
    if (start != "prior" && deck.has("reverse.prior") && !problem.encode)
        deck.fail("reverse.prior", "applies only with start = \"prior\"");
    if (start == "exact" && !has_end)
        deck.fail(
            key,
            R"(= "exact" needs p_T in closed form or from [fokker_planck]; "forward" takes the forward stage's particles)");
    if (start == "forward" && !problem.forward) deck.fail(key, "= \"forward\" needs a [forward] section");
    if (start == "encoded") {
        if (!problem.encode) deck.fail(key, "= \"encoded\" needs an [encode] section");
        if (problem.encode->points != problem.particles)
            deck.fail("particles", fmt::format("must be {}, the points of [encode], to decode them",
                                               problem.encode->points));
        deck.settle("reverse.t_min", {problem.encode->times.front()});
    }
    return deck.chosen<Start>(key, {"prior", "exact", "forward", "encoded"});
}

/// A list of σ settles the steps.
Chain read_chain(Deck& deck, const Problem& problem) {
    const std::string& sampler = deck.text("reverse.sampler");
    if (!problem.sde.preset || !problem.domain.axes.empty()) {
        deck.fail(
            "reverse.sampler",
            fmt::format(
                R"(= "{}" needs the noise levels of a preset, with no walls; "sde" and "ode" take any SDE)",
                sampler));
    }
    Chain chain{sampler == "ddim" ? Chain::Kind::ddim : Chain::Kind::dpmpp, *problem.sde.preset, {}};
    if (deck.has("reverse.clip")) chain.clip = deck.number("reverse.clip");
    chain.given_x0 = sampler == "ddim" && deck.flag("reverse.given_x0");
    if (deck.has("reverse.sigma")) {
        if (deck.has("reverse.eta")) deck.fail("reverse.sigma", "cannot stand beside reverse.eta");
        const auto [shape, sigmas] = deck.numbers("reverse.sigma");
        if (!deck.has("reverse.spacing") || deck.value("reverse.spacing").as<std::string>() != nullptr)
            deck.settle("reverse.steps", {std::ssize(sigmas)});
        chain.sigmas = std::make_shared<NumberList>(sigmas);
    } else {
        deck.settle("reverse.eta", {0.0});
        chain.eta = deck.value("reverse.eta").number().value_or(INFINITY);
    }
    if (deck.has("reverse.tolerance") &&
        (!chain.has_limit() || chain.given_x0 || (sampler == "ddim" && chain.eta > 1)))
        deck.fail("reverse.tolerance",
                  "cannot choose the steps with given_x0, a list of σ or η above 1; set reverse.steps");
    return chain;
}

void require_legal_sigmas(const Deck& deck, const Problem& problem, const Chain& chain,
                          const std::vector<double>& times) {
    const Count steps = std::ssize(times) - 1;
    if (chain.sigmas != nullptr && std::ssize(deck.numbers("reverse.sigma").values) != steps)
        deck.wrong_shape("reverse.sigma", fmt::format("{}, one for each step", steps));
    const std::optional<IllegalSigma> fault = illegal_sigma(chain, times);
    if (!fault) return;
    const auto place = [&](double t) {
        const Count level = std::llround(t / problem.sde.t_end * chain.preset.levels) - 1;
        return level >= 0 ? fmt::format("level {}", level) : fmt::format("t = {:.6g}", t);
    };
    deck.fail(
        chain.sigmas != nullptr ? "reverse.sigma" : "reverse.eta",
        fmt::format(
            R"(gives σ = {:.6g} in step {} of {}, from {} to {}, where the most is {:.6g}, all of the noise that is left there. eta = "max" takes the most in every step)",
            fault->sigma, fault->step + 1, steps, place(times[fault->step]), place(times[fault->step + 1]),
            fault->most));
}

}  // namespace

ReverseSettings read_reverse(Deck& deck, FormulaReader formulas, const Problem& problem) {
    ReverseSettings reverse;
    reverse.sampler = deck.text("reverse.sampler");
    if (reverse.sampler == "sde") reverse.eta = deck.number("reverse.eta");
    if (reverse.sampler == "ddim" || reverse.sampler == "dpmpp") reverse.chain = read_chain(deck, problem);
    reverse.start = read_start(deck, problem);
    const bool sharp =
        (problem.score->kind == ScoreKind::network || problem.score->kind == ScoreKind::grid) &&
        problem.blurring_time() < problem.sde.t_end / 50;
    deck.settle("reverse.spacing", {std::string(sharp ? "quadratic" : "trailing")});
    reverse.timetable = read_timetable(deck, "reverse", problem.sde);
    reverse.stepping = read_stepping(deck, "reverse", formulas, problem,
                                     reversed(problem.sde, problem.score->formula, reverse.eta));
    std::ranges::copy(problem.score->formulas, std::back_inserter(reverse.stepping.formulas));
    if (reverse.chain) {
        // A chain goes from level to level, and forms no small increments.
        reverse.stepping.time_structure = {};
        std::erase_if(reverse.stepping.compensated,
                      [&](int variable) { return variable < problem.dimension(); });
    }
    if (!reverse.stepping.steps) return reverse;

    const std::vector<double> times = falling_times(problem.sde, reverse.timetable, *reverse.stepping.steps);
    if (reverse.sampler == "ddim") require_legal_sigmas(deck, problem, *reverse.chain, times);
    if (times.front() < problem.sde.t_end && reverse.start == ReverseSettings::Start::exact &&
        !problem.exact_law())
        deck.fail("reverse.spacing", "must start at sde.t_end, since the grid gives the law only there");
    return reverse;
}

}  // namespace driftback
