#include "model/draw.hpp"

#include <cmath>
#include <numeric>

#include "core/noise.hpp"
#include "core/workspace.hpp"

namespace driftback {
namespace detail {

template <class Real>
struct DrawKernel {
    static constexpr int registers = 128;

    Stream stream;
    int dimension;
    Count modes;
    bool shared_shape;
    const double* cumulative_weights;
    const Real* means;
    const Real* deviations;
    const Real* axes;  // null for the coordinate axes
    Real* position;
    std::uint64_t first_id;

    /// `bits` is what bits_sweep left: its first two words choose the mode.
    DRIFTBACK_FUNCTION Count choose_mode(Rows<Real> bits, int lane) const {
        std::uint64_t word = bits_of(bits[1][lane]);
        if constexpr (is_single<Real>) word |= std::uint64_t{bits_of(bits[0][lane])} << 32;
        const double u = static_cast<double>(static_cast<Count>(word >> 11)) * 0x1p-53;
        Count low = 0;
        for (Count size = modes; size > 1; size -= size / 2) {
            low += size / 2 & -Count{cumulative_weights[low + size / 2 - 1] <= u};  // no branch to mispredict
        }
        return low;
    }

    DRIFTBACK_FUNCTION void operator()(Block block, Rows<Real> z) const {
        const int d = dimension;
        const Rows<Real> bits = z.from(d + normals_per_call);
        normal_rows(block, stream, 0, d, z);
        if (modes > 1) bits_sweep(block, stream, 1, 0, bits);  // as step 1, since the normals are step 0
        for (int lane = 0; lane < block.count; ++lane) {
            const Count mode = modes > 1 ? choose_mode(bits, lane) : 0;
            const Count shape = shared_shape ? 0 : mode;
            const Real* mean = means + mode * d;
            const Real* deviation = deviations + shape * d;
            Real* x = position + (block.first_id + lane - first_id) * d;
            if (axes == nullptr) {
                for (int c = 0; c < d; ++c) x[c] = std::fma(deviation[c], z[c][lane], mean[c]);
                continue;
            }
            for (int c = 0; c < d; ++c) x[c] = mean[c];
            for (int j = 0; j < d; ++j) {
                const Real length = deviation[j] * z[j][lane];
                const Real* axis = axes + (shape * d + j) * d;
                for (int c = 0; c < d; ++c) x[c] = std::fma(length, axis[c], x[c]);
            }
        }
    }
};

}  // namespace detail

void draw(const Mixture& law, Stream stream, IdRange ids, Field& position) {
    std::vector<double> cumulative(law.weights.size());
    std::partial_sum(law.weights.begin(), law.weights.end(), cumulative.begin());
    std::vector<double> deviations = law.variances.values;
    for (double& deviation : deviations) deviation = std::sqrt(deviation);

    with_real(position.type(), [&]<class Real>(Real) {
        const auto device_weights = to_device<double>("cumulative weights", cumulative);
        const auto means = to_device<Real>("means", law.means.values);
        const auto device_deviations = to_device<Real>("deviations", deviations);
        const auto axes = to_device<Real>("axes", law.axes.values);
        const detail::DrawKernel<Real> kernel{stream,
                                              law.dimension(),
                                              law.modes(),
                                              law.variances.size() == 1,
                                              device_weights.data(),
                                              means.data(),
                                              device_deviations.data(),
                                              law.rotated() ? axes.data() : nullptr,
                                              position.device_row<Real>(ids.first),
                                              static_cast<std::uint64_t>(ids.first)};
        Workspace<Real>(law.dimension() + 2 * normals_per_call).for_blocks("draw", ids, kernel);
    });
}

Points draw(const Mixture& law, Stream stream, IdRange ids) {
    Field field("draws", Scalar::float64, ids.end(), law.dimension(), ids);
    draw(law, stream, ids, field);
    return field.points(ids);
}

}  // namespace driftback
