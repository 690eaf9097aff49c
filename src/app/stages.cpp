#include "app/bound_stage.hpp"
#include "app/cnp_stage.hpp"
#include "app/encode_stage.hpp"
#include "app/ensemble_stage.hpp"
#include "app/grid_stage.hpp"
#include "app/measure_stage.hpp"
#include "app/train_stage.hpp"
#include "app/wgan_stage.hpp"

namespace driftback {

std::vector<std::unique_ptr<Stage>> make_stages(const Communicator& comm, const Problem& problem,
                                                const Json& finished) {
    std::vector<std::unique_ptr<Stage>> stages;
    if (problem.forward) stages.push_back(make_ensemble_stage(comm, problem, forward_plan(problem)));
    if (problem.grid) stages.push_back(make_grid_stage(comm, problem, finished));
    if (problem.train) stages.push_back(make_train_stage(comm, problem));
    if (problem.encode) stages.push_back(make_encode_stage(comm, problem));
    if (problem.reverse) stages.push_back(make_ensemble_stage(comm, problem, reverse_plan(problem)));
    if (problem.wgan) stages.push_back(make_wgan_stage(comm, problem));
    if (problem.measure && problem.reverse)
        stages.push_back(make_measure_stage(comm, problem, "measure", generated_position));
    if (problem.measure && problem.wgan)
        stages.push_back(
            make_measure_stage(comm, problem, problem.reverse ? "measure_wgan" : "measure", wgan_position));
    if (problem.bound) stages.push_back(make_bound_stage(comm, problem, finished));
    if (problem.cnp) stages.push_back(make_cnp_stage(comm, problem));
    return stages;
}

}  // namespace driftback
