#include "core/sweeps.hpp"

#include "core/noise.hpp"
#include "core/workspace.hpp"
#include "score/exact_score.hpp"

namespace driftback::test {

/// Loads a block, calls `sweep(block, x, work)`, and stores the first rows of `work` over the input.
template <class Real, class Sweep>
struct InPlace {
    static constexpr int registers = 128;

    Sweep sweep;
    int width;
    Real* data;
    std::uint64_t first_id;

    DRIFTBACK_FUNCTION void operator()(Block block, Rows<Real> x) const {
        Real* particles = data + (block.first_id - first_id) * width;
        load(block, particles, width, x);
        sweep(block, x, x.from(width));
        store(block, x.from(width), width, particles);
    }
};

template <class Real, class Sweep>
Points run_sweep(Points& input, Count first_id, int work_rows, const Sweep& sweep) {
    const IdRange ids{first_id, input.size()};
    const std::vector<Real> rounded(input.values.begin(), input.values.end());
    input.values.assign(rounded.begin(), rounded.end());
    Field field("test", is_single<Real> ? Scalar::float32 : Scalar::float64, ids.end(), input.dimension, ids);
    field.copy_from_host(ids, rounded.data());
    Workspace<Real>(2 * input.dimension + work_rows)
        .for_blocks("test", ids,
                    InPlace<Real, Sweep>{sweep, input.dimension, field.device_row<Real>(first_id),
                                         static_cast<std::uint64_t>(first_id)});
    return field.points(ids);
}

struct FunctionSweep {
    Function function;

    template <class Real>
    DRIFTBACK_FUNCTION void operator()(Block block, Rows<Real> x, Rows<Real> out) const {
        for_lanes<Real>(block, [&](auto at) {
            if (function == Function::minus_two_log) at.put(out[0], minus_two_log(at(x[0])));
            if (function == Function::sin_pi) at.put(out[0], sin_pi(at(x[0])));
            if (function == Function::cos_pi) at.put(out[0], cos_pi(at(x[0])));
            if (function == Function::exp2_nonpositive) at.put(out[0], exp2_nonpositive(at(x[0])));
        });
    }
};

template <class Real>
struct PathSweep {
    PathNoise noise;
    int components;
    int first_step;
    int steps;

    DRIFTBACK_FUNCTION void operator()(Block block, Rows<Real>, Rows<Real> out) const {
        for (int k = 0; k < steps; ++k) {
            const Rows<Real> z = noise.at(block, first_step + k, k == 0, out.from(steps * components));
            for (int c = 0; c < components; ++c) {
                for_lanes<Real>(block, [&](auto at) { at.put(out[k * components + c], at(z[c])); });
            }
        }
    }
};

template <class Real>
struct ScoreSweep {
    ExactScoreSweep<Real> score;

    DRIFTBACK_FUNCTION void operator()(Block block, Rows<Real> x, Rows<Real> s) const {
        score(block, 1, x, s, s.from(score.dimension));
    }
};

std::vector<double> evaluate(Function function, Scalar precision, std::vector<double>& arguments) {
    Points input;
    input.values = arguments;
    const Points output = with_real(
        precision, [&]<class Real>(Real) { return run_sweep<Real>(input, 0, 0, FunctionSweep{function}); });
    arguments = input.values;
    return output.values;
}

Points path_normals(Scalar precision, Stream stream, IdRange ids, int components, int first_step, int steps) {
    Points input(ids.count, components * steps);
    return with_real(precision, [&]<class Real>(Real) {
        const PathNoise noise(stream, components);
        return run_sweep<Real>(input, ids.first, noise.rows(),
                               PathSweep<Real>{noise, components, first_step, steps});
    });
}

Points exact_score(Scalar precision, const Mixture& law, const Preset& sde, double t, Points& points) {
    return with_real(precision, [&]<class Real>(Real) {
        ExactScore<Real> score({&law, sde});
        const std::vector<double> times = {sde.t_end, t};
        return run_sweep<Real>(points, 0, score.needs().work_rows, ScoreSweep<Real>{score.at_times(times)});
    });
}

}  // namespace driftback::test
