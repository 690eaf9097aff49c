#include <fmt/format.h>

#include <cmath>

#include "deck/laws.hpp"
#include "deck/sections.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

Boundary boundary_of(const Value& word) {
    const std::string& name = *word.as<std::string>();
    if (name == "periodic") return Boundary::periodic;
    return name == "absorbing" ? Boundary::absorbing : Boundary::reflecting;
}

std::vector<Walls> read_kinds(const Deck& deck, int d) {
    const std::string key = "domain.boundary";
    const Value& given = deck.value(key);
    const auto* list = given.as<Value::List>();
    const bool for_all = list == nullptr || (d == 1 && list->size() == 2);
    const Value::List axes = for_all ? Value::List(d, given) : *list;
    if (std::ssize(axes) != d)
        deck.fail(key, fmt::format("has {} entries, but needs {}, one or a pair for each component",
                                   axes.size(), d));
    std::vector<Walls> walls;
    for (const Value& axis : axes) {
        const Value::List pair =
            axis.as<Value::List>() != nullptr ? *axis.as<Value::List>() : Value::List(2, axis);
        if (pair.size() != 2 || pair[0].as<std::string>() == nullptr ||
            pair[1].as<std::string>() == nullptr) {
            deck.fail(key, "needs one word for a component, or a pair of them for its lower and upper wall");
        }
        walls.push_back({{boundary_of(pair[0])}, {boundary_of(pair[1])}});
    }
    return walls;
}

}  // namespace

Domain read_domain(const Deck& deck, const Data& data) {
    const int d = data.law.dimension();
    const std::vector<double> lower = per_component(deck, "domain.lower", d);
    const std::vector<double> upper = per_component(deck, "domain.upper", d);
    Domain domain{read_kinds(deck, d)};
    for (int c = 0; c < d; ++c) {
        Walls& walls = domain.axes[c];
        const auto place = [&](Wall& wall, double at) {
            wall.at = (at - data.units.shift[c]) / data.units.scale[c];
            if (!std::isfinite(wall.at)) wall = {};
        };
        place(walls.lower, lower[c]);
        place(walls.upper, upper[c]);
        if (std::isfinite(lower[c]) && std::isfinite(upper[c]) && lower[c] >= upper[c]) {
            deck.fail("domain.upper",
                      fmt::format("must be above domain.lower, but for {} it is not", data.names[c]));
        }
        if ((walls.lower.kind == Boundary::periodic) != (walls.upper.kind == Boundary::periodic)) {
            deck.fail(
                "domain.boundary",
                fmt::format("is periodic on one side of {} only; both sides must be periodic and finite",
                            data.names[c]));
        }
    }
    if (!domain.absorbs() && !domain.has(Boundary::reflecting) && !domain.has(Boundary::periodic)) {
        deck.fail("domain", "has no wall: give lower or upper a finite number");
    }
    if (const double share = share_outside(domain, data.law); share > 0.75) {
        deck.fail("domain", fmt::format("leaves {:.0f}% of the data beyond a wall, or on an absorbing one",
                                        100 * share));
    }
    return domain;
}

double share_outside(const Domain& domain, const Mixture& law) {
    const Points sample = draw(law, {0, Purpose::start_check}, {0, 4096});
    const auto beyond = [](Wall wall, double depth) {
        return (wall.kind == Boundary::reflecting && depth < 0) ||
               (wall.kind == Boundary::absorbing && depth <= 0);
    };
    double outside = 0;
    for (Count i = 0; i < sample.size(); ++i) {
        bool out = false;
        for (std::size_t c = 0; c < domain.axes.size(); ++c) {
            const auto [lower, upper] = domain.axes[c];
            out = out || beyond(lower, sample[i][c] - lower.at) || beyond(upper, upper.at - sample[i][c]);
        }
        outside += out ? 1 : 0;
    }
    return outside / static_cast<double>(sample.size());
}

}  // namespace driftback
