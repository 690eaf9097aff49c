#include "dynamics/engine.hpp"

#include <algorithm>
#include <set>

#include "core/workspace.hpp"
#include "dynamics/fused_kernel.hpp"
#include "formula/tape.hpp"
#include "score/any_score.hpp"

namespace driftback {
namespace {

template <class Real, class Score>
class FusedEngine final : public Engine {
public:
    FusedEngine(const Routine& routine, std::vector<double> times, Score score)
        : times_(std::move(times)), score_(std::move(score)), needs_(score_.needs()) {
        std::vector<Assignment> changes = routine.assignments;
        std::erase_if(changes, [](const Assignment& a) { return a.value == Expr::variable(a.variable); });
        Program program = compile(changes, plan_rows(routine, changes));

        kernel_.length = static_cast<int>(program.instructions.size());
        kernel_.coefficients_per_step = std::ssize(program.coefficients);
        kernel_.score_calls = static_cast<int>(program.score_times.size());
        cost_ += 2.0 * static_cast<double>(program.terms.size()) + 8.0 * kernel_.length +
                 kernel_.score_calls * needs_.cost;
        Exprs uniforms = program.coefficients;
        uniforms.insert(uniforms.end(), program.score_times.begin(), program.score_times.end());
        uniforms_.emplace(uniforms);
        workspace_.emplace(program.rows, needs_.least_lanes);
        upload(program, routine);
    }

    int window() const override {
        const Count numbers =
            1 + kernel_.coefficients_per_step + kernel_.score_calls * needs_.numbers_per_time;
        const double by_time = 5e8 / cost_ / std::max(32, workspace_->lanes());
        return static_cast<int>(
            std::clamp(std::min(1e6 / static_cast<double>(numbers), by_time), 1.0, 4096.0));
    }

    Count full_load() const override { return workspace_->full_load(); }

    double cost() const override { return cost_; }

    void set_times(std::vector<double> times) override {
        times_ = std::move(times);
        last_step_ = 0;
    }

    std::optional<Divergence> run(const FieldSet& fields, IdRange ids, int from, int to) override {
        if (ids.count == 0 || from == to) return std::nullopt;
        if (from < kernel_.first_step || to > last_step_) {
            prepare(from,
                    static_cast<int>(std::min(std::ssize(times_) - 1, ceil_div(to, window()) * window())));
        }
        for (int f = 0; f < most_fields; ++f) {
            if (kernel_.fields[f].width > 0)
                kernel_.fields[f].first = fields[f]->template device_row<Real>(ids.first);
        }
        kernel_.from = from;
        kernel_.to = to;
        kernel_.first_id = ids.first;
        kernel_.divergence = divergence_.data();
        divergence_.write({0, 1}, &detail::no_divergence);
        workspace_->for_blocks("advance", ids, kernel_);
        std::uint64_t packed = 0;
        divergence_.read({0, 1}, &packed);
        if (packed == detail::no_divergence) return std::nullopt;
        const auto steps = static_cast<Count>(packed >> detail::divergence_id_bits);
        const auto offset = static_cast<Count>(packed % (std::uint64_t{1} << detail::divergence_id_bits));
        return Divergence{from + steps + 1, ids.first + offset};
    }

private:
    /// Moves only the fields that the routine touches, and draws only the noise that it reads.
    RowPlan plan_rows(const Routine& routine, const std::vector<Assignment>& changes) {
        Exprs values;
        std::set<int> written;
        for (const auto& [variable, value] : changes) {
            values.push_back(value);
            written.insert(variable);
        }
        std::set<int> read;
        std::set<int> sources;
        for (const Expr& part : parts_of(values)) {
            if (part.op() == Op::variable) read.insert(part.index());
            if (part.op() == Op::normal) sources.insert(static_cast<int>(part.value()));
        }
        RowPlan plan{{}, 0, needs_.work_rows};
        int& row = plan.first_free;
        for (int f = 0; f < most_fields; ++f) {
            const int width = routine.widths[f];
            const auto count = [&](const std::set<int>& rows) {
                return std::distance(rows.lower_bound(row), rows.lower_bound(row + width));
            };
            const bool stored = count(written) > 0;
            kernel_.fields[f] = {
                nullptr, width, row,
                routine.watched ? width > 0 : count(read) > 0 || (stored && count(written) < width), stored};
            row += width;
        }
        kernel_.watched_rows = routine.watched ? row : 0;
        kernel_.frozen_row = routine.frozen.value_or(no_row);
        for (const int source : sources) {
            const auto [stream, normals, split] = routine.noise[source];
            kernel_.sources[source] = {PathNoise(stream, normals, split), row};
            kernel_.places = std::max(kernel_.places, kernel_.sources[source].noise.group());
            plan.normals[source] = std::exchange(row, row + kernel_.sources[source].noise.rows());
            cost_ += 50.0 * normals;
        }
        return plan;
    }

    void upload(const Program& program, const Routine& routine) {
        std::vector<Instruction> instructions;
        std::vector<Term> terms;
        for (int place = 0; place < kernel_.places; ++place) {
            const auto moved = [&](Operand row) {
                for (int s = 0; s < noise_sources; ++s) {
                    const auto& [noise, first] = kernel_.sources[s];
                    if (row >= first && row < first + noise.rows())
                        return row + place % noise.group() * routine.noise[s].normals;
                }
                return row;
            };
            const auto before = static_cast<int>(terms.size());
            for (const Instruction& in : program.instructions) {
                if (in.op == Op::add) {
                    instructions.push_back({in.op, in.out, before + in.a, before + in.b, in.c});
                } else {
                    instructions.push_back(in.op == Op::score ? in
                                                              : Instruction{in.op, in.out, moved(in.a),
                                                                            moved(in.b), moved(in.c)});
                }
            }
            for (const Term& term : program.terms)
                terms.push_back({term.coefficient, moved(term.first), moved(term.second)});
        }
        instructions_ = to_device<Instruction>("instructions", instructions);
        terms_ = to_device<Term>("terms", terms);
        kernel_.instructions = instructions_.data();
        kernel_.terms = terms_.data();
    }

    void prepare(int from, int to) {
        std::vector<double> coefficients;
        std::vector<double> score_times;
        for (int step = from; step < to; ++step) {
            const std::span<const double> values =
                (*uniforms_)({}, {times_[step], times_[step + 1], 1.0 * step, times_[std::max(step - 1, 0)]});
            const auto times = values.begin() + kernel_.coefficients_per_step;
            coefficients.insert(coefficients.end(), values.begin(), times);
            score_times.insert(score_times.end(), times, values.end());
        }
        coefficients_ = to_device<Real>("coefficients", coefficients);
        kernel_.coefficients = coefficients_.data();
        kernel_.score = score_.at_times(score_times);
        kernel_.first_step = from;
        last_step_ = to;
    }

    std::vector<double> times_;
    detail::FusedKernel<Real, decltype(std::declval<Score>().at_times({}))> kernel_;
    double cost_ = 1;
    int last_step_ = 0;
    Score score_;
    ScoreNeeds needs_;
    std::optional<Tape> uniforms_;  // the coefficients, then the times of the score's calls
    std::optional<Workspace<Real>> workspace_;
    DeviceArray<Instruction> instructions_;
    DeviceArray<Term> terms_;
    DeviceArray<Real> coefficients_;
    DeviceArray<std::uint64_t> divergence_{"divergence", 1};
};

}  // namespace

std::unique_ptr<Engine> make_engine(const Routine& routine, std::vector<double> times, Scalar precision) {
    return with_real(precision, [&]<class Real>(Real) {
        return with_score<Real>(routine.score, [&]<class Score>(Score score) -> std::unique_ptr<Engine> {
            return std::make_unique<FusedEngine<Real, Score>>(routine, std::move(times), std::move(score));
        });
    });
}

}  // namespace driftback
