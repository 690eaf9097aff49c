// The offsets of some bundles, and their squares, are laid out in panels of 256 rows and 8 columns. A tile of
// sums is then the product of one panel's transpose with another.

#include <algorithm>
#include <functional>

#include "core/interrupt.hpp"
#include "core/product.hpp"
#include "sums/detail/bundles.hpp"

namespace driftback {
namespace detail {

constexpr int panel_width = 8;
constexpr Count panel_size = bundle_size * panel_width;

struct Panels {
    double* data;
    int dimension;
    int across;

    /// `power` is 0 for the offsets and 1 for their squares.
    DRIFTBACK_INLINE double* at(Count bundle, int power, int panel) const {
        return data + ((2 * bundle + power) * across + panel) * panel_size;
    }
    DRIFTBACK_INLINE int columns(int panel) const {
        const int left = dimension - panel * panel_width;
        return left < panel_width ? left : panel_width;
    }
};

/// An item is one panel of one bundle.
template <class Real>
struct PanelKernel {
    Bundles<Real> bundles;
    Count first_bundle;
    const double* centres;
    const double* factors;
    Panels panels;

    DRIFTBACK_FUNCTION void operator()(Count item) const {
        const Count bundle = item / panels.across;
        const int panel = static_cast<int>(item % panels.across);
        double* offsets = panels.at(bundle, 0, panel);
        double* squares = panels.at(bundle, 1, panel);
        const int first = panel * panel_width;
        const int columns = panels.columns(panel);
        for (int k = 0; k < bundle_size; ++k) {
            const Count row = (first_bundle + bundle) * bundle_size + k;
            const bool survives = bundles.survives(row);
            for (int c = 0; c < columns; ++c) {
                const double y =
                    survives ? (bundles.at(row, first + c) - centres[first + c]) * factors[first + c] : 0;
                offsets[k * panel_width + c] = y;
                squares[k * panel_width + c] = y * y;
            }
        }
    }
};

struct Tile {
    int power;
    int left;   // the panel of the j
    int right;  // the panel of the i, which is not before it
};

/// An item is one tile, summed over a part of the bundles into that part's own totals.
struct TileKernel {
    static constexpr int registers = panel_width / register_lanes<double>;

    struct Zero {
        DRIFTBACK_INLINE Pack<double, registers> operator()(int, Lanes<double, registers>) const { return 0; }
    };

    Panels panels;
    const Tile* tiles;
    Count tile_count;
    Count bundles;
    Count bundles_in_part;
    Fixed* totals;

    DRIFTBACK_FUNCTION void operator()(Count item) const {
        const Count part = item / tile_count;
        const auto [power, left, right] = tiles[item % tile_count];
        const Count d = panels.dimension;
        Fixed* triangle = totals + (2 * part + power) * (d * (d + 1) / 2);
        // The even and the odd rows are summed apart, which halves the chain of roundings.
        alignas(64) double sums[2][panel_width * panel_width];
        for (Count b = part * bundles_in_part; b < (part + 1) * bundles_in_part && b < bundles; ++b) {
            for (int odd = 0; odd < 2; ++odd) {
                product(panels.columns(left), Lanes<double, registers>{0},
                        {panels.at(b, power, left) + odd * panel_width, 1, 2 * panel_width},
                        {panels.at(b, power, right) + odd * panel_width, 2 * panel_width}, bundle_size / 2,
                        {sums[odd], panel_width}, Zero{});
            }
            for (int r = 0; r < panels.columns(left); ++r) {
                const Count j = left * panel_width + r;
                const Count first = j * d - j * (j + 1) / 2 + right * panel_width;
                for (int c = left == right ? r : 0; c < panels.columns(right); ++c)
                    triangle[first + c] +=
                        to_fixed(sums[0][r * panel_width + c] + sums[1][r * panel_width + c]);
            }
        }
    }
};

std::vector<Tile> tiles_of(int panels) {
    std::vector<Tile> tiles;
    for (const int power : {0, 1}) {
        for (int left = 0; left < panels; ++left) {
            for (int right = left; right < panels; ++right) tiles.push_back({power, left, right});
        }
    }
    return tiles;
}

}  // namespace detail

std::vector<Fixed> product_sums(Survivors rows, const Offsets& offsets) {
    const int d = rows.values.width();
    const int across = static_cast<int>(ceil_div(d, detail::panel_width));
    const Count count = ceil_div(rows.values.owned().count, bundle_size);
    const auto tiles = to_device<detail::Tile>("tiles", detail::tiles_of(across));
    const auto centres = to_device<double>("centres", offsets.centre);
    const auto factors = to_device<double>("factors", offsets.factor);

    // The panels of a piece fit a CPU's second caches.
    const Count bundle_numbers = 2 * detail::panel_size * across;
    const Count room = kernels_on_gpu() ? 1 << 26 : kernel_threads() << 16;
    const Count piece_size = std::max<Count>(1, std::min(count, room / bundle_numbers));
    const DeviceArray<double> numbers("panels", piece_size * bundle_numbers);
    numbers.clear();
    const detail::Panels panels{numbers.data(), d, across};

    const Count in_part = ceil_div(piece_size, ceil_div(2 * kernel_threads(), tiles.size()));
    const Count sums = Count{d} * (d + 1);
    const DeviceArray<Fixed> totals("sums of products", ceil_div(piece_size, in_part) * sums);
    totals.clear();
    for_pieces({0, count}, piece_size, [&](IdRange piece) {
        check_stop();
        with_real(rows.values.type(), [&]<class Real>(Real) {
            for_items("panels", piece.count * across,
                      detail::PanelKernel<Real>{detail::Bundles<Real>(rows), piece.first, centres.data(),
                                                factors.data(), panels});
        });
        for_items(
            "sums of products", ceil_div(piece.count, in_part) * tiles.size(),
            detail::TileKernel{panels, tiles.data(), tiles.size(), piece.count, in_part, totals.data()});
    });
    return detail::combine_parts(totals, sums, Fixed{0}, std::plus());
}

}  // namespace driftback
