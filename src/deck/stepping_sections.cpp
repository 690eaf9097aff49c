#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "deck/sections.hpp"
#include "dynamics/schemes.hpp"
#include "step_control/hazards.hpp"
#include "step_control/step_family.hpp"

namespace driftback {
namespace {

constexpr Count most_recorded_numbers = 1 << 24;

/// What a scheme asks of an equation that `choose_scheme` turns down.
std::string needs_of(Method method) {
    std::string size = fmt::format("a typed or linear SDE of at most {} dimensions", most_analysed_dimension);
    if (method == Method::exact)
        return "a preset, or an SDE that is linear or geometric with constant coefficients";
    if (method == Method::exponential) return size + " with constant noise";
    if (method == Method::implicit) return size;
    return method == Method::baoab
               ? "Langevin dynamics with no walls: positions with no noise, and momenta with linear friction"
               : "a wall or a nonnegative bound at which the noise vanishes or the drift is singular";
}

SchemeChoice read_scheme(Deck& deck, const Problem& problem, const Typical& typical) {
    const std::string key = "forward.method";
    const std::optional<Method> wanted =
        deck.text(key) == "auto" ? std::nullopt : std::optional(read_method(deck, "forward", problem.sde));
    const std::optional<SchemeChoice> choice =
        choose_scheme(problem.sde, problem.domain, typical, problem.precision, wanted);
    if (!choice) deck.fail(key, fmt::format(R"(= "{}" needs {})", deck.text(key), needs_of(*wanted)));
    return *choice;
}

/// Heun's scheme steps the Stratonovich form, whose drift would need a term concentrated on the jump.
void refuse_heun_at_jump(const Deck& deck, const std::string& stage, const Problem& problem,
                         const Typical& typical) {
    if (const std::optional<NoiseJump> jump = noise_jump(problem.sde, typical)) {
        deck.fail(
            stage + ".method",
            fmt::format(
                R"(= "heun" converges to the wrong law, since sde.diffusion jumps at {} = {:.6g}; "euler" and "weak2" do not)",
                problem.variables[jump->component], jump->at));
    }
}

}  // namespace

Method read_method(const Deck& deck, const std::string& stage, const Sde& sde) {
    const std::string key = stage + ".method";
    if (!deck.has(key)) return Method::euler;
    const auto scheme = std::ranges::find(schemes(), deck.text(key), &Scheme::name);
    const auto method = static_cast<Method>(scheme - schemes().begin());
    if (method == Method::exact && stage == "reverse")
        deck.fail(key, R"(= "exact" only goes forward; "sra1" and "weak2" are of second order)");
    if (method == Method::exact || method >= Method::exponential) return method;
    if (sde.noise.empty()) return method;
    if (method == Method::rk4)
        deck.fail(key, R"(= "rk4" is for an equation with no noise, such as reverse.sampler = "ode")");
    if (scheme->orders.size() > static_cast<std::size_t>(noise_kind(sde))) return method;
    if (method == Method::sra1)
        deck.fail(
            key,
            R"(= "sra1" needs additive noise, but sde.diffusion depends on the state; "weak2" takes any noise)");
    const auto [j, k] = *noncommuting_columns(sde);
    deck.fail(
        key,
        fmt::format(
            R"(= "milstein" needs commutative noise, but Brownian motions {} and {} of sde.diffusion do not commute; "euler", "heun" and "weak2" take any noise)",
            j + 1, k + 1));
}

Stepping read_stepping(Deck& deck, const std::string& stage, FormulaReader& formulas, const Problem& problem,
                       const Sde& sde) {
    const auto optional_count = [&](const char* key) {
        return deck.has(stage + key) ? std::optional(static_cast<int>(deck.count(stage + key)))
                                     : std::nullopt;
    };
    Stepping stepping;
    const bool forward = stage == "forward";
    if (forward) deck.settle("forward.method", {std::string(deck.has("forward.steps") ? "euler" : "auto")});
    const bool automatic = forward && deck.text("forward.method") == "auto";
    if (deck.has(stage + ".tolerance")) {
        if (deck.has(stage + ".steps"))
            deck.fail(
                stage + ".tolerance",
                fmt::format(
                    "cannot stand beside {0}.steps; the override {0}.steps= or {0}.tolerance= removes one",
                    stage));
        stepping.tolerance = deck.number(stage + ".tolerance");
    } else if ((problem.sde.preset && !automatic) ||
               (!forward && (!problem.data.law.has_density() || problem.score->kind == ScoreKind::network))) {
        // Data with no density are never reached to a share of their spread, so no pilot would be content.
        // A network's own error is larger than that of the steps.
        deck.settle(stage + ".steps", {Count{sde.jumps ? problem.sde.preset->levels : 1000}});
    }
    stepping.steps = optional_count(".steps");
    const Typical typical(problem.sde, problem.domain, problem.data.law);
    stepping.scheme =
        forward ? read_scheme(deck, problem, typical) : SchemeChoice{read_method(deck, stage, sde)};
    if (stepping.scheme.method == Method::heun && !sde.noise.empty())
        refuse_heun_at_jump(deck, stage, problem, typical);
    stepping.pilot = optional_count(".pilot");
    if (stepping.pilot == 0 && !stepping.steps)
        deck.fail(stage + ".pilot", fmt::format("= 0 needs {}.steps, since the pilot chooses them", stage));
    stepping.snapshots = *optional_count(".snapshots");
    stepping.records = optional_count(".records");
    for (const char* key : {".snapshots", ".records"}) {
        if (!stepping.steps || optional_count(key) <= *stepping.steps + 1) continue;
        deck.fail(stage + key,
                  fmt::format("must be at most {}, one more than the steps", *stepping.steps + 1));
    }
    stepping.observables = formulas.observables(stage + ".observables");
    stepping.formulas = formulas.typed();
    Exprs of_score;
    for (const Typed& formula : forward ? std::vector<Typed>() : problem.score->formulas)
        of_score.push_back(formula.expr);
    stepping.time_structure =
        time_structure_of(problem.sde, stepping.observables, problem.data.law, of_score);
    if (problem.precision == Scalar::float32)
        stepping.compensated =
            needing_compensation(typical, stepping.observables, sde.t_end, stepping.steps.value_or(10'000));

    const Count d = problem.dimension();
    stepping.paths =
        std::min<Count>(problem.particles, optional_count(".paths").value_or(std::min<Count>(8, 256 / d)));
    if (stepping.paths * d > most_recorded_numbers / 16)
        deck.fail(stage + ".paths", "is too large for this dimension; use snapshots");
    if (stepping.records.value_or(0) * (4 * d + 2 * std::ssize(stepping.observables.names)) >
        most_recorded_numbers) {
        deck.fail(stage + ".records", "is too large for this many components and observables");
    }
    return stepping;
}

Stepping read_forward(Deck& deck, FormulaReader formulas, const Problem& problem) {
    return read_stepping(deck, "forward", formulas, problem, problem.sde);
}

}  // namespace driftback
