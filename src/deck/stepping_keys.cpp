#include <vector>

#include "deck/declaring.hpp"
#include "dynamics/schemes.hpp"
#include "step_control/step_search.hpp"

namespace driftback::declaring {
namespace {

Key method_key(const char* fallback, bool forward = false) {
    Words methods = forward ? Words{"auto"} : Words{};
    for (int k = 0; k < (forward ? std::ssize(schemes()) : static_cast<int>(Method::exponential)); ++k)
        methods.push_back(schemes()[k].name);
    return among(methods, {"method", choice, fallback, "[The scheme](stepping.md#schemes)."});
}

Key spacing_key(const char* fallback) {
    return among(spacing_names,
                 {"spacing", numbers_or_choice, fallback,
                  "[Where the steps fall](samplers.md#spacing). A list has times, or levels of a `ddpm`."});
}

std::vector<Key> stepping_keys() {
    return {
        within(1, most_steps,
               {"steps", count, "([mostly as a pilot chooses](stepping.md#how-many-steps))",
                "The number of steps."}),
        positive({"tolerance", number, "",
                  "In place of `steps`: the most error of time stepping in any final mean, standard "
                  "deviation or observable."}),
        within(0, 1 << 20,
               {"pilot", count, "(as many as tell most, within the pilot's budget)",
                "The particles in each of the pilot's runs, which measure the error of time stepping; 0 for "
                "none."}),
        within(
            0, 10000,
            {"snapshots", count, "1",
             "Files, evenly spaced. The last is at the stage's end; from 2 up the first is at its start."}),
        {"observables", named_formulas, "",
         "Averaged over the ensemble. They may use `integral`, `running_max` and `running_min`."},
        within(1, 10001,
               {"records", count, "(every 50 steps; 11 to 101)",
                "The times at which moments and observables are recorded, spaced like snapshots."}),
        within(0, 10000,
               {"paths", count, "(8; fewer above 32 dimensions)",
                "How many of the first particles have their whole paths written."}),
    };
}

}  // namespace

Section forward_section() {
    return section("forward", "A stage: takes draws of the data from time 0 to T.",
                   {method_key("(euler with `steps`, else auto)", true)}, stepping_keys());
}

Section encode_section() {
    return section(
        "encode", "A stage: takes points along the probability flow to time T, and gives their likelihood.",
        {{"path", path, "",
          "A table of the points, with the data's columns. Without it they are draws of the data."},
         within(1, most_particles,
                {"points", count, "(up to 16384; all `particles` if `[reverse]` decodes them)",
                 "How many to draw."}),
         among({"prior", "exact"}, {"end", choice, "(prior if there is one, else exact)", "The law at T."}),
         within(1, most_steps, {"steps", count, "(256, or the levels)", "The number of steps."}),
         among({"euler", "heun", "rk4"}, {"method", choice, R"("rk4")", "The scheme."}),
         spacing_key(R"("quadratic")"),
         within(0, infinity,
                {"t_min", number, "(0, or T/1000 if the score is singular there)", "Where the flow starts."}),
         within(0, 64,
                {"probes", count, "(0 up to 16 dimensions, else 1)",
                 "Random directions in each step's estimate of the divergence; 0 computes it in full."})});
}

Section reverse_section() {
    const auto eta = [](const char* fallback, const char* help) {
        return within(0, 100, {"eta", number, fallback, help});
    };
    return section(
        "reverse",
        "A stage: takes an ensemble from time T back to 0, with one of the [samplers](samplers.md).",
        {among({"sde", "ode", "ddim", "dpmpp"},
               {"sampler", choice, R"("sde")",
                "The reverse SDE, the probability flow, DDIM's family, or DPM-Solver++ 2M."}),
         only({"sde"},
              eta("1.0", "Scales the noise. With the exact score every value has the marginals pₜ.")),
         only({"ode"}, within(0, 0, {"eta", number, "", "The flow has no noise."})),
         only({"ddim"}, among({"max"}, within(0, 1e6,
                                              {"eta", number_or_choice, "(0)",
                                               "1 is DDPM, and `max` renews all of the noise."}))),
         only({"dpmpp"}, eta("0.0", "1 is the stochastic solver.")),
         only({"ddim"},
              within(0, infinity, {"sigma", numbers, "", "In place of `eta`: σ of each step, from T down."})),
         only({"ddim"}, {"given_x0", flag, "false",
                         "Conditions each particle on an x₀ of its own, drawn from the data."}),
         only({"ddim", "dpmpp"}, positive({"clip", number, "",
                                           "Keeps each component of x̂₀ within ± this, in the SDE's units."})),
         only({"sde"}, method_key(R"("euler")")), only({"ode"}, method_key(R"("heun")")),
         spacing_key("(trailing; quadratic if a network's or a grid's score must undo a quick blurring)"),
         within(0, infinity, {"t_min", number, "(0)", "Where the run ends."}),
         among({"prior", "exact", "forward", "encoded"},
               {"start", choice, "(prior if there is one, else exact if p at T is known, else forward)",
                "The prior, fresh draws of p at T, or the particles of `[forward]` or `[encode]`."})},
        stepping_keys());
}

}  // namespace driftback::declaring
