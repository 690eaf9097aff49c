#include <algorithm>
#include <cmath>
#include <limits>

#include "core/block.hpp"
#include "sums/detail/bundles.hpp"

namespace driftback {
namespace detail {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// An item is one column of one bundle.
template <class Real>
struct ExtremesKernel {
    Bundles<Real> bundles;
    double* table;

    DRIFTBACK_FUNCTION void operator()(Count item) const {
        const Count bundle = item / bundles.width;
        const int column = static_cast<int>(item % bundles.width);
        double most = -unbounded;
        double least = unbounded;
        for (Count row = bundle * bundle_size; row < (bundle + 1) * bundle_size; ++row) {
            if (!bundles.survives(row)) continue;
            const double x = bundles.at(row, column);
            most = x > most ? x : most;
            least = x < least ? x : least;
        }
        table[2 * bundle * bundles.width + column] = most;
        table[(2 * bundle + 1) * bundles.width + column] = -least;
    }
};

/// Likewise.
template <class Real>
struct PowersKernel {
    static constexpr int powers = PowerSums::powers;
    static constexpr int abreast = 8;  // sums that run side by side, in an order that no vector width changes
    static constexpr int registers = abreast / register_lanes<double>;
    /// A GPU reads numbers straight into registers. A CPU first lines up the whole column.
    static constexpr int run = one_lane ? abreast : bundle_size;

    Bundles<Real> bundles;
    const double* centres;
    const double* factors;
    double* table;

    DRIFTBACK_SWEEP void operator()(Count item) const {
        const Count bundle = item / bundles.width;
        const int column = static_cast<int>(item % bundles.width);
        Pack<double, registers> sums[powers] = {0, 0, 0, 0};
        int survivors = 0;
        alignas(64) double offsets[run];
        for (Count first = bundle * bundle_size; first < (bundle + 1) * bundle_size; first += run) {
            survivors += read(first, column, offsets);
            for (int i = 0; i < run; i += abreast) {
                const auto x = Lanes<double, registers>{i}(offsets);
                const auto square = x * x;
                sums[0] = sums[0] + x;
                sums[1] = sums[1] + square;
                sums[2] = sums[2] + square * x;
                sums[3] = sums[3] + square * square;
            }
        }
        double* out = table + bundle * (powers * bundles.width + 1);
        const double* s = offsets;
        DRIFTBACK_UNROLL
        for (int p = 0; p < powers; ++p) {
            Lanes<double, registers>{0}.put(offsets, sums[p]);
            out[powers * column + p] = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
        }
        if (column == 0) out[powers * bundles.width] = survivors;
    }

    /// Those that do not survive are 0. Returns how many do.
    DRIFTBACK_INLINE int read(Count first, int column, double* offsets) const {
        const double centre = centres[column];
        const double factor = factors[column];
        if (bundles.exit_step == nullptr && first + run <= bundles.rows) {
            const Real* x = bundles.values + first * bundles.width + column;
            with_width(bundles.width, [&](int width) {
                for (int i = 0; i < run; ++i) offsets[i] = (x[i * width] - centre) * factor;
            });
            return run;
        }
        int survivors = 0;
        for (int i = 0; i < run; ++i) {
            const bool survives = bundles.survives(first + i);
            const double offset =
                (bundles.at(first + i < bundles.rows ? first + i : 0, column) - centre) * factor;
            offsets[i] = survives ? offset : 0;
            survivors += survives ? 1 : 0;
        }
        return survivors;
    }
};

/// Folds up to 256 rows of one column of a table into one, by `fold.combine` of `fold.term(column, entry)`.
template <class Fold>
struct FoldKernel {
    static constexpr Count run = 256;

    Fold fold;
    const double* table;
    Count rows;
    int width;
    typename Fold::Value* parts;

    DRIFTBACK_FUNCTION void operator()(Count item) const {
        const Count first = item / width * run;
        const int column = static_cast<int>(item % width);
        typename Fold::Value value = Fold::start;
        for (Count row = first; row < first + run && row < rows; ++row)
            value = Fold::combine(value, fold.term(column, table[row * width + column]));
        parts[item] = value;
    }
};

template <class Fold>
std::vector<typename Fold::Value> fold_columns(const DeviceArray<double>& table, int width, Fold fold) {
    const Count rows = table.size() / width;
    const DeviceArray<typename Fold::Value> parts("parts of sums",
                                                  ceil_div(rows, FoldKernel<Fold>::run) * width);
    for_items("fold columns", parts.size(), FoldKernel<Fold>{fold, table.data(), rows, width, parts.data()});
    return combine_parts(parts, width, Fold::start, [](auto a, auto b) { return Fold::combine(a, b); });
}

/// Of the entries, or of their sizes.
template <bool Sizes>
struct Greatest {
    using Value = double;
    static constexpr double start = Sizes ? 0 : -unbounded;

    DRIFTBACK_INLINE static double combine(double a, double b) { return a > b ? a : b; }
    DRIFTBACK_INLINE double term(int, double x) const {
        if (!Sizes) return x;
        return std::isnan(x) ? unbounded : std::abs(x);
    }
};

struct Total {
    using Value = Fixed;
    static constexpr Fixed start = 0;

    const double* units;

    DRIFTBACK_INLINE static Fixed combine(Fixed a, Fixed b) { return a + b; }
    DRIFTBACK_INLINE Fixed term(int column, double x) const {
        return std::isnan(units[column]) ? 0 : to_fixed(x / units[column]);
    }
};

}  // namespace detail

std::vector<double> extremes_of(Survivors rows) {
    const int d = rows.values.width();
    const Count items = ceil_div(rows.values.owned().count, bundle_size) * d;
    const DeviceArray<double> table("extremes", 2 * items);
    with_real(rows.values.type(), [&]<class Real>(Real) {
        for_items("extremes", items, detail::ExtremesKernel<Real>{detail::Bundles<Real>(rows), table.data()});
    });
    return detail::fold_columns(table, 2 * d, detail::Greatest<false>{});
}

PowerSums::PowerSums(IdRange ids, const Offsets& offsets)
    : ids_(ids),
      width_(powers * static_cast<int>(offsets.centre.size()) + 1),
      centre_(to_device<double>("centres", offsets.centre)),
      factor_(to_device<double>("factors", offsets.factor)),
      table_("sums of powers", ceil_div(ids.count, bundle_size) * width_) {}

void PowerSums::add(Survivors rows) {
    double* first = table_.data() + (rows.values.owned().first - ids_.first) / bundle_size * width_;
    with_real(rows.values.type(), [&]<class Real>(Real) {
        const detail::Bundles<Real> bundles(rows);
        for_items("sums of powers", bundles.count() * bundles.width,
                  detail::PowersKernel<Real>{bundles, centre_.data(), factor_.data(), first});
    });
}

std::vector<double> PowerSums::largest() const {
    return detail::fold_columns(table_, width_, detail::Greatest<true>{});
}

std::vector<Fixed> PowerSums::totals(const std::vector<double>& units) const {
    const DeviceArray<double> divisors = to_device<double>("units", units);
    return detail::fold_columns(table_, width_, detail::Total{divisors.data()});
}

}  // namespace driftback
