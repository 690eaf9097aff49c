#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "deck/declaring.hpp"
#include "deck/sections.hpp"

namespace driftback {
namespace {

/// Whole numbers that go past T are levels of a `ddpm`.
std::vector<double> listed_times(const Deck& deck, const std::string& key, const Sde& sde, double t_min) {
    auto [shape, times] = deck.numbers(key);
    if (shape.size() > 1) deck.wrong_shape(key, "one list");
    if (times.front() < times.back()) std::ranges::reverse(times);
    if (const auto pair = std::ranges::adjacent_find(times, std::less_equal()); pair != times.end())
        deck.fail(key, fmt::format("must fall or rise strictly, but has {:g} beside {:g}", pair[0], pair[1]));
    const bool whole = std::ranges::all_of(times, [](double t) { return t == std::floor(t); });
    if (sde.jumps && whole && times.front() > sde.t_end) {
        if (times.front() >= sde.preset->levels || times.back() < 0)
            deck.fail(key, fmt::format("must have levels from 0 to {}", sde.preset->levels - 1));
        for (double& level : times) level = sde.preset->end_of_level(static_cast<int>(level));
    }
    if (times.back() == t_min) times.pop_back();
    if (times.empty() || times.front() > sde.t_end || times.back() < t_min)
        deck.fail(
            key, fmt::format("must have times above t_min = {:g}, up to sde.t_end = {:g}", t_min, sde.t_end));
    return times;
}

}  // namespace

Timetable read_timetable(Deck& deck, const std::string& stage, const Sde& sde) {
    const std::string key = stage + ".spacing";
    const std::string steps = stage + ".steps";
    Timetable timetable{Spacing::listed, deck.has(stage + ".t_min") ? deck.number(stage + ".t_min") : 0};
    if (timetable.t_min >= sde.t_end * (1 - 1e-9)) deck.fail(stage + ".t_min", "must be below sde.t_end");
    const bool listed = deck.value(key).as<std::string>() == nullptr;
    if ((listed || sde.jumps) && deck.has(stage + ".tolerance"))
        deck.fail(stage + ".tolerance", "cannot choose the steps of a ddpm or of a list; set " + steps);
    if (listed) {
        timetable.listed = listed_times(deck, key, sde, timetable.t_min);
        deck.settle(steps, {std::ssize(timetable.listed)});
        if (deck.count(steps) != std::ssize(timetable.listed))
            deck.fail(steps, fmt::format("= {}, but {} lists {} steps", deck.count(steps), key,
                                         timetable.listed.size()));
        return timetable;
    }
    timetable.spacing = deck.chosen<Spacing>(key, declaring::spacing_names);
    if (!sde.preset && (timetable.spacing == Spacing::karras || timetable.spacing == Spacing::log_snr))
        deck.fail(key, fmt::format(R"(= "{}" needs a preset's noise level; "quadratic" is also dense near 0)",
                                   deck.text(key)));
    if (!sde.jumps) return timetable;
    const Count levels = levels_above(*sde.preset, timetable.t_min);
    deck.settle(steps, {levels});
    if (deck.count(steps) > levels) {
        deck.fail(steps, fmt::format("= {} is more than the {} levels{}", deck.count(steps), levels,
                                     timetable.t_min > 0 ? " above t_min" : " of the ddpm"));
    }
    return timetable;
}

}  // namespace driftback
