#include <algorithm>
#include <functional>

#include "sums/detail/bundles.hpp"

namespace driftback {
namespace detail {

/// An item is one bundle. Runs of them count in copies of their own, so that few threads meet on one number.
template <class Real>
struct ExitKernel {
    const Real* exit_step;
    Count rows;
    Count bundles_in_copy;
    Count bins;
    Count* counts;

    DRIFTBACK_FUNCTION void operator()(Count bundle) const {
        Count* copy = counts + bundle / bundles_in_copy * bins;
        for (Count row = bundle * bundle_size; row < (bundle + 1) * bundle_size && row < rows; ++row) {
            if (exit_step[row] != 0) Kokkos::atomic_add(copy + static_cast<Count>(exit_step[row]), Count{1});
        }
    }
};

}  // namespace detail

std::vector<Count> exit_counts(const Field& exit_step, int steps) {
    const IdRange ids = exit_step.owned();
    const Count bins = Count{steps} + 1;
    const Count bundles = ceil_div(ids.count, bundle_size);
    const Count copies = std::clamp<Count>(std::min<Count>(ids.count, 1 << 20) / bins, 1, 256);
    const DeviceArray<Count> counts("exits", copies * bins);
    counts.clear();
    with_real(exit_step.type(), [&]<class Real>(Real) {
        for_items("exits", bundles,
                  detail::ExitKernel<Real>{exit_step.device_row<Real>(ids.first), ids.count,
                                           ceil_div(bundles, copies), bins, counts.data()});
    });
    return detail::combine_parts(counts, bins, Count{0}, std::plus());
}

}  // namespace driftback
