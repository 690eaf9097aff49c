#pragma once

#include <Kokkos_Core.hpp>

#include "core/noise.hpp"
#include "dynamics/engine.hpp"
#include "formula/executor.hpp"

namespace driftback::detail {

inline constexpr int divergence_id_bits = 40;
inline constexpr std::uint64_t no_divergence = ~std::uint64_t{0};

template <class Real>
struct FieldRows {
    Real* first = nullptr;  // the first particle of the launch
    int width = 0;
    int row = 0;
    bool loaded = false;
    bool stored = false;
};

struct NoiseRows {
    PathNoise noise{{}, 0};
    int row = 0;
};

template <class Real, class ScoreSweep>
struct FusedKernel {
    static constexpr int registers = ScoreSweep::registers;

    FieldRows<Real> fields[most_fields];
    NoiseRows sources[noise_sources];
    // The rows of a step's normals depend on its place in a group of steps, so there is code for each place.
    const Instruction* instructions = nullptr;
    const Term* terms = nullptr;
    int length = 0;
    int places = 1;
    int watched_rows = 0;
    int frozen_row = no_row;

    int first_step = 0;  // of the window that `coefficients` and `score` cover
    const Real* coefficients = nullptr;
    Count coefficients_per_step = 0;
    ScoreSweep score{};
    int score_calls = 0;

    int from = 0;
    int to = 0;
    std::uint64_t first_id = 0;
    std::uint64_t* divergence = nullptr;  // the least (step − from, id − first_id), packed

    DRIFTBACK_FUNCTION void take_step(Block block, int step, Rows<Real> rows) const {
        for (const auto& [noise, row] : sources) {
            if (noise.rows() > 0) noise.at(block, step, step == from, rows.from(row));
        }
        const Real* now = coefficients + (step - first_step) * coefficients_per_step;
        const Instruction* code = instructions + (step & (places - 1)) * length;
        for (int k = 0; k < length; ++k) {
            const Instruction in = code[k];
            const int call = (step - first_step) * score_calls + in.b;
            if (in.op != Op::score) {
                execute(block, in, terms, now, rows);
            } else {
                score(block, call, rows.from(in.a), rows.from(in.out), rows.from(in.c));
            }
        }
    }

    /// The first lane that is not finite, or the count.
    DRIFTBACK_FUNCTION int first_bad_lane(Block block, Rows<Real> rows) const {
        int bad = block.count;
        for (int r = 0; r < watched_rows; ++r) {
            const Real* row = rows[r];
            for (int lane = 0; lane < block.count; ++lane) {
                const int candidate = row[lane] * 0 == 0 ? block.count : lane;
                bad = candidate < bad ? candidate : bad;
            }
        }
        return bad;
    }

    DRIFTBACK_FUNCTION bool all_frozen(Block block, Rows<Real> rows) const {
        for (int lane = 0; lane < block.count; ++lane) {
            if (rows[frozen_row][lane] == 0) return false;
        }
        return true;
    }

    DRIFTBACK_FUNCTION void operator()(Block block, Rows<Real> rows) const {
        const std::uint64_t offset = block.first_id - first_id;
        // NaN and infinity persist, so one look at the end finds them, and a second pass finds their step.
        for (int pass = 0; pass < 2; ++pass) {
            for (const FieldRows<Real>& f : fields) {
                if (f.loaded) load(block, f.first + offset * f.width, f.width, rows.from(f.row));
            }
            for (int step = from; step < to; ++step) {
                if (frozen_row != no_row && all_frozen(block, rows)) break;
                take_step(block, step, rows);
                if (pass == 0) continue;
                if (const int lane = first_bad_lane(block, rows); lane < block.count) {
                    const std::uint64_t steps = step - from;
                    Kokkos::atomic_min(divergence, steps << divergence_id_bits | (offset + lane));
                    return;
                }
            }
            if (first_bad_lane(block, rows) == block.count) break;
        }
        for (const FieldRows<Real>& f : fields) {
            if (f.stored) store(block, rows.from(f.row), f.width, f.first + offset * f.width);
        }
    }
};

}  // namespace driftback::detail
