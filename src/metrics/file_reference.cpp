#include <algorithm>
#include <cmath>
#include <optional>

#include "metrics/reference.hpp"

namespace driftback {
namespace {

class FileReference final : public Reference {
public:
    FileReference(const Points& p, const Points& q, std::uint64_t seed)
        : p_(p), q_(q), seed_(seed), columns_(Units::standardising(p)) {
        // The floor is that of p's law. If q plainly has another, pooling would give that of their mixture.
        // So q is first given p's mean and deviation. Where the test could err, nothing is moved.
        const Units theirs = Units::standardising(q);
        const double chance =
            std::sqrt(1.0 / static_cast<double>(p.size()) + 1.0 / static_cast<double>(q.size()));
        Units move = Units::identity(p.dimension);
        bool plain = false;
        for (int c = 0; c < p.dimension; ++c) {
            const auto [narrow, wide] = std::minmax(columns_.scale[c], theirs.scale[c]);
            const bool shifted = std::abs(columns_.shift[c] - theirs.shift[c]) > 8 * chance * wide;
            const bool stretched = narrow > 0 && mean_deviation_apart(c, theirs.shift[c]) > 8;
            if (stretched) move.scale[c] = columns_.scale[c] / theirs.scale[c];
            if (shifted || stretched) move.shift[c] = columns_.shift[c] - move.scale[c] * theirs.shift[c];
            plain = plain || shifted || stretched;
        }
        if (plain) move.to_user(moved_.emplace(q));
    }

    Kind kind() const override { return Kind::file; }
    Count rows() const override { return p_.size(); }
    Units mean_and_deviation() const override { return columns_; }

    Moments pooled_moments() const override {
        Points all = p_;
        all.values.insert(all.values.end(), pooled_q().values.begin(), pooled_q().values.end());
        return moments_of(all);
    }

    Points points(IdRange ids) const override { return p_.slice(ids); }

    Points part(Count trial, Count size, int parts) const override {
        return rows_of(p_,
                       random_choice({seed_, Purpose::measure_parts}, trial, size, ceil_div(size, parts)));
    }

    Pair perfect(Count trial, Sizes sizes) const override {
        const Count of_p = sizes.batches * sizes.p;
        const std::vector<Count> rows = random_choice({seed_, Purpose::measure_splits}, trial,
                                                      of_p + sizes.batches * sizes.q, sizes.p + sizes.q);
        const int d = p_.dimension;
        Pair pair;
        pair.p = Points(sizes.p, d);
        pair.q = Points(sizes.q, d);
        for (Count k = 0; k < std::ssize(rows); ++k) {
            std::copy_n(rows[k] < of_p ? p_[rows[k]] : pooled_q()[rows[k] - of_p], d,
                        k < sizes.p ? pair.p[k] : pair.q[k - sizes.p]);
        }
        return pair;
    }

private:
    const Points& pooled_q() const { return moved_ ? *moved_ : q_; }

    /// Levene's test of equal spreads, in standard errors.
    double mean_deviation_apart(int c, double q_mean) const {
        const auto deviations = [c](const Points& rows, double mean) {
            Points sizes(rows.size(), 1);
            for (Count i = 0; i < rows.size(); ++i) sizes[i][0] = std::abs(rows[i][c] - mean);
            return Units::standardising(sizes);
        };
        const Units a = deviations(p_, columns_.shift[c]);
        const Units b = deviations(q_, q_mean);
        return std::abs(a.shift[0] - b.shift[0]) / std::max(a.scale[0], b.scale[0]) /
               std::sqrt(1.0 / static_cast<double>(p_.size()) + 1.0 / static_cast<double>(q_.size()));
    }

    const Points& p_;
    const Points& q_;
    std::uint64_t seed_;
    Units columns_;
    std::optional<Points> moved_;
};

}  // namespace

std::unique_ptr<Reference> file_reference(const Points& p, const Points& q, std::uint64_t seed) {
    return std::make_unique<FileReference>(p, q, seed);
}

}  // namespace driftback
