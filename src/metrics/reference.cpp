#include "metrics/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

#include "dynamics/walls.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

/// Far above the ids of any batch of the data, and apart for each trial.
IdRange ids_of_trial(Count trial, IdRange ids) {
    return {((trial + 1) << 44) + ids.first, ids.count};
}

std::string missing_density(const Mixture& law) {
    if (law.is_discrete()) return "the data are a finite set of points, with no density";
    return law.has_density() ? ""
                             : "the data have no density: they or one of their modes do not vary in some "
                               "direction, as with a constant column";
}

/// What the references that make draws share.
class DrawnReference : public Reference {
public:
    Kind kind() const override { return Kind::law; }
    const Mixture* mixture() const override { return confined_moments_ ? nullptr : &law_; }
    std::string why_no_density() const override { return missing_density(law_); }

    Units mean_and_deviation() const override { return columns_; }

    Moments pooled_moments() const override {
        return confined_moments_ ? *confined_moments_ : moments_of(law_);
    }

    Pair perfect(Count trial, Sizes sizes) const override {
        return perfect_sides(trial, {0, sizes.p}, {0, sizes.q});
    }

    Pair perfect_piece(Count trial, IdRange ids) const override { return perfect_sides(trial, ids, ids); }

    // The count of draws from the farthest modes is Poisson's. The j-th point comes from the mode at which
    // j draws or more become as likely as the chance.
    Points rare_points(Count draws, double chance) const override {
        const int d = law_.dimension();
        std::vector<std::pair<double, Count>> far(law_.modes());
        for (Count k = 0; k < law_.modes(); ++k) {
            far[k].second = k;
            for (int c = 0; c < d; ++c) {
                if (columns_.scale[c] > 0)
                    far[k].first += std::pow((law_.means[k][c] - columns_.shift[c]) / columns_.scale[c], 2);
            }
        }
        std::ranges::sort(far, std::greater());
        Points rare(0, d);
        double expected = 0;
        for (const auto& [square, k] : far) {
            expected += static_cast<double>(draws) * law_.weights[k];
            if (expected > 3 || rare.size() == 4) break;
            const auto at_least = [&](double j) {
                return std::pow(expected, j) / std::tgamma(j + 1);
            };  // or less
            while (rare.size() < 4 && at_least(static_cast<double>(rare.size() + 1)) >= chance)
                rare.append(draw(law_.mode(k), stream(Purpose::measure_floor), {rare.size(), 1})[0]);
        }
        return confined(std::move(rare));
    }

protected:
    DrawnReference(const Mixture& law, std::uint64_t seed, Confinement walls)
        : law_(law), seed_(seed), walls_(std::move(walls)), columns_{law.mean(), law.variance()} {
        for (double& scale : columns_.scale) scale = std::sqrt(scale);
        if (walls_.is_open()) return;
        const Points free = draw(law, {seed, Purpose::start_check}, {0, (1 << 20) / law.dimension()});
        const Points sample = confined(free);
        if (sample.values == free.values) return;
        confined_moments_ = moments_of(sample);
        columns_ = Units::standardising(sample);
    }

    virtual Pair perfect_sides(Count trial, IdRange p, IdRange q) const = 0;

    const Mixture& law() const { return law_; }
    Stream stream(Purpose purpose) const { return {seed_, purpose}; }

    Points confined(Points points) const {
        confine(walls_, points);
        return points;
    }

private:
    const Mixture& law_;
    std::uint64_t seed_;
    Confinement walls_;
    Units columns_;
    std::optional<Moments> confined_moments_;  // of many draws, if the walls move any
};

class LawReference final : public DrawnReference {
public:
    LawReference(const Mixture& law, std::uint64_t seed, const Confinement& walls)
        : DrawnReference(law, seed, walls) {}

    Points points(IdRange ids) const override { return draws(Purpose::measure_data, ids); }

private:
    Points draws(Purpose purpose, IdRange ids) const {
        return ids.count == 0 ? Points(0, law().dimension()) : confined(draw(law(), stream(purpose), ids));
    }

    Pair perfect_sides(Count trial, IdRange p, IdRange q) const override {
        return {points(ids_of_trial(trial, p)), draws(Purpose::measure_floor, ids_of_trial(trial, q))};
    }
};

/// It draws on the host, since a kernel would need a copy of the table for every trial.
class TableReference final : public DrawnReference {
public:
    TableReference(const Mixture& all, Count held, std::uint64_t seed, const Confinement& walls)
        : DrawnReference(all, seed, walls), held_(held), blur_(all.mode(0)) {
        blur_.means = Points(1, all.dimension());
        std::vector<Count> rows(held > 0 ? held : all.modes());
        std::iota(rows.begin(), rows.end(), 0);
        data_ = urn_of(std::move(rows));
    }

    Kind kind() const override { return held_ > 0 ? Kind::held_out : Kind::law; }
    Count rows() const override { return held_ > 0 ? held_ : Reference::rows(); }
    const Mixture* mixture() const override { return held_ > 0 ? nullptr : DrawnReference::mixture(); }
    bool is_table() const override { return true; }
    double cost() const override { return held_ > 0 ? 8 * static_cast<double>(law().modes()) : 0; }

    Points points(IdRange ids) const override { return draws(data_, Purpose::measure_data, ids); }

    Points part(Count trial, Count size, int parts) const override {
        if (held_ == 0) return Reference::part(trial, size, parts);
        return draws(
            urn_of(random_choice(stream(Purpose::measure_parts), trial, held_, ceil_div(held_, parts))),
            Purpose::measure_data, {trial * size, ceil_div(size, parts)});
    }

private:
    struct Urn {
        std::vector<Count> rows;
        std::vector<double> cumulative_weights;
    };

    Urn urn_of(std::vector<Count> rows) const {
        Urn urn{std::move(rows), {}};
        urn.cumulative_weights.reserve(urn.rows.size());
        double sum = 0;
        for (const Count row : urn.rows) urn.cumulative_weights.push_back(sum += law().weights[row]);
        return urn;
    }

    Points draws(const Urn& urn, Purpose purpose, IdRange ids) const {
        const int d = law().dimension();
        Points points =
            blur_.is_discrete() || ids.count == 0 ? Points(ids.count, d) : draw(blur_, stream(purpose), ids);
        const std::vector<double>& sums = urn.cumulative_weights;
        const Stream choices =
            stream(purpose == Purpose::measure_data ? Purpose::data_rows : Purpose::floor_rows);
        for (Count i = 0; i < ids.count; ++i) {
            const double u = uniform(choices, ids.first + i) * sums.back();
            std::size_t low = 0;
            for (std::size_t size = sums.size(); size > 1; size -= size / 2)
                low += sums[low + size / 2 - 1] <= u ? size / 2 : 0;
            for (int c = 0; c < d; ++c) points[i][c] += law().means[urn.rows[low]][c];
        }
        return confined(std::move(points));
    }

    Pair perfect_sides(Count trial, IdRange p, IdRange q) const override {
        const auto from = [&](const Urn& data, const Urn& sampler) {
            Points points = draws(data, Purpose::measure_data, ids_of_trial(trial, p));
            return Pair{std::move(points), draws(sampler, Purpose::measure_floor, ids_of_trial(trial, q))};
        };
        if (held_ == 0) return from(data_, data_);
        const std::vector<Count> held =
            random_choice(stream(Purpose::measure_splits), trial, law().modes(), held_);
        std::vector<Count> rest(law().modes());
        std::iota(rest.begin(), rest.end(), 0);
        for (const Count row : held) rest[row] = -1;
        std::erase(rest, -1);
        return from(urn_of(held), urn_of(std::move(rest)));
    }

    Count held_;
    Mixture blur_;
    Urn data_;
};

}  // namespace

Points Reference::part(Count trial, Count size, int parts) const {
    return points({trial * size, ceil_div(size, parts)});
}

Pair Reference::perfect_piece(Count, IdRange) const {
    throw std::logic_error("a file's rows are dealt all at once");
}

std::unique_ptr<Reference> law_reference(const Mixture& law, std::uint64_t seed, const Confinement& walls) {
    return std::make_unique<LawReference>(law, seed, walls);
}

std::unique_ptr<Reference> table_reference(const Mixture& law, std::uint64_t seed, const Confinement& walls) {
    return held_out_reference(law, 0, seed, walls);
}

std::unique_ptr<Reference> held_out_reference(const Mixture& all, Count held, std::uint64_t seed,
                                              const Confinement& walls) {
    return std::make_unique<TableReference>(all, held, seed, walls);
}

// The start of a Fisher–Yates shuffle. The standard fixes the engine's numbers, but not std::shuffle's order.
std::vector<Count> random_choice(Stream stream, Count trial, Count size, Count count) {
    std::vector<std::uint32_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::mt19937_64 bits(static_cast<std::uint64_t>(uniform(stream, trial) * 0x1p63));
    for (Count i = 0; i < count; ++i) std::swap(order[i], order[i + bits() % (size - i)]);
    return {order.begin(), order.begin() + count};
}

Points rows_of(const Points& points, std::span<const Count> rows) {
    Points chosen(std::ssize(rows), points.dimension);
    for (Count k = 0; k < std::ssize(rows); ++k) std::copy_n(points[rows[k]], points.dimension, chosen[k]);
    return chosen;
}

}  // namespace driftback
