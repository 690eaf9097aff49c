#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

#include "deck/laws.hpp"
#include "deck/sections.hpp"

namespace driftback {
namespace {

constexpr int most_full_divergence = 128;  // its program grows with the square of the dimension

std::optional<Mixture> read_end(Deck& deck, const Problem& problem, double t) {
    if (problem.prior || problem.exact_law())
        deck.settle("encode.end", {std::string(problem.prior ? "prior" : "exact")});
    if (!deck.has("encode.end")) return std::nullopt;
    if (deck.text("encode.end") == "exact") {
        if (!problem.exact_law()) deck.fail("encode.end", R"(= "exact" needs p_T in closed form)");
        return problem.exact_law()->at(t);
    }
    if (!problem.prior) deck.fail("encode.end", R"(= "prior" needs a preset or a [reverse.prior] section)");
    return problem.prior;
}

}  // namespace

EncodeSettings read_encode(Deck& deck, const Problem& problem) {
    if (!problem.domain.axes.empty()) deck.fail("encode", "cannot run between walls");
    EncodeSettings encode;
    if (deck.has("encode.path")) {
        if (deck.has("encode.points"))
            deck.fail("encode.points", "cannot stand beside encode.path, all of whose rows are used");
        std::tie(encode.given, encode.file) = read_points(deck, "encode.path", problem.data);
    } else {
        const bool decoded = deck.has("reverse.start") && deck.text("reverse.start") == "encoded";
        deck.settle("encode.points",
                    {decoded ? problem.particles : std::min<Count>(problem.particles, 16384)});
    }
    encode.points = encode.given ? encode.given->size() : deck.count("encode.points");

    deck.settle("encode.t_min", {problem.singular_score() ? problem.sde.t_end / 1000 : 0.0});
    if (problem.singular_score() && deck.number("encode.t_min") == 0)
        deck.fail("encode.t_min", "must be above 0, where this score is singular");
    const Timetable timetable = read_timetable(deck, "encode", problem.sde);
    deck.settle("encode.steps", {Count{256}});
    encode.times = falling_times(problem.sde, timetable, static_cast<int>(deck.count("encode.steps")));
    std::ranges::reverse(encode.times);
    encode.method = read_method(deck, "encode", {});

    deck.settle("encode.probes", {Count{problem.dimension() <= 16 ? 0 : 1}});
    encode.probes = static_cast<int>(deck.count("encode.probes"));
    if (encode.probes == 0 && problem.dimension() > most_full_divergence)
        deck.fail("encode.probes",
                  fmt::format("must be at least 1 above {} dimensions", most_full_divergence));
    encode.end = read_end(deck, problem, encode.times.back());
    encode.ends_in_prior = encode.end && deck.text("encode.end") == "prior";
    return encode;
}

}  // namespace driftback
