#include "app/pipeline.hpp"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "app/stage.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "measure/moments.hpp"

namespace driftback {
namespace {

Json data_summary(const Data& data) {
    const Moments moments = moments_of(data.law).in(data.units);
    std::vector<double> deviations(moments.mean.size());
    for (int c = 0; c < data.law.dimension(); ++c) deviations[c] = std::sqrt(moments.covariance[c][c]);
    Json summary = {{"dimension", data.law.dimension()},
                    {"names", data.names},
                    {"mean", json_of(moments.mean)},
                    {"std", json_of(deviations)}};
    if (data.file) {
        summary["rows"] = data.file->rows;
        summary["rows_skipped"] = data.file->skipped;
        summary["bandwidth"] = data.file->bandwidth;
        summary["rows_held_out"] = data.file->held_out;
    }
    return summary;
}

class Pipeline {
public:
    Pipeline(const Communicator& comm, const Problem& problem, const Provenance& run, const RunFolder& folder,
             Checkpoints& checkpoints)
        : comm_(comm),
          problem_(problem),
          run_(run),
          folder_(folder),
          checkpoints_(checkpoints),
          stages_(make_stages(comm, problem)) {}

    void restore(Restored restored) {
        const Json progress = Json::parse(restored.manifest.progress);
        state_ = std::move(restored.state);
        finished_ = progress.at("finished");
        reached_ = progress.at("stage");
        for (const auto& stage : stages_) {
            if (stage->name() != reached_ || progress.at("cursor").is_null()) continue;
            stage->resume(progress.at("cursor"));
            active_ = stage.get();
        }
    }

    Json run() {
        Json summary = {
            {"format", summary_format}, {"version", run_.version}, {"data", data_summary(problem_.data)}};
        try {
            for (std::size_t index = 0; index < stages_.size(); ++index) {
                const std::string name = stages_[index]->name();
                if (!finished_.contains(name)) run_stage(index);
            }
        } catch (const Error& error) {
            if (error.status() != ExitStatus::stopped) throw;
            const Path path = checkpoints_.write(manifest(), state_);
            throw Error(ExitStatus::stopped, "stopped on request; --resume goes on from " + path.string());
        }
        for (const auto& stage : stages_) summary[stage->name()] = std::move(finished_[stage->name()]);
        return summary;
    }

private:
    void run_stage(std::size_t index) {
        Stage& stage = *stages_[index];
        if (active_ != &stage) {
            free_all_but_needs_from(index);
            stage.begin(state_);
            active_ = &stage;
            reached_ = stage.name();
        }
        Progress progress(stage.name());
        write_snapshot_if_due(stage);
        while (!stage.done()) {
            stage.advance(state_, checkpoints_.interval(), progress);
            write_snapshot_if_due(stage);
            comm_.together(check_stop);
            if (checkpoints_.due()) checkpoints_.write(manifest(), state_);
        }
        progress.finish();
        if (index + 1 == stages_.size() && problem_.checkpoint.keep_last)
            checkpoints_.write(manifest(), state_);
        Json summary = stage.finish(state_);
        finished_[stage.name()] = std::move(summary);
        active_ = nullptr;
    }

    void free_all_but_needs_from(std::size_t index) {
        std::erase_if(state_, [&](const auto& entry) {
            return std::none_of(
                stages_.begin() + static_cast<std::ptrdiff_t>(index), stages_.end(),
                [&](const auto& stage) { return std::ranges::count(stage->needs(), entry.first) > 0; });
        });
        malloc_trim(0);  // some network libraries tell malloc to keep all that is freed
    }

    /// A resumed run passes again the snapshots that it wrote after its checkpoint. They are left as they
    /// are.
    void write_snapshot_if_due(const Stage& stage) const {
        const std::optional<Snapshot> snapshot = stage.snapshot(state_);
        if (!snapshot) return;
        const Path path = folder_.numbered(stage.name(), snapshot->index);
        bool exists = false;
        comm_.on_root([&] {
            make_folder(path.parent_path());
            exists = std::filesystem::exists(path);
        });
        if (!comm_.any(exists)) write_snapshot(comm_, path, run_, *snapshot, problem_.output_particles);
    }

    Manifest manifest() const {
        const Json progress = {{"stage", reached_},
                               {"cursor", active_ != nullptr ? active_->cursor() : Json()},
                               {"finished", finished_}};
        return {run_, progress.dump(), active_ != nullptr ? active_->leaves() : "", {}};
    }

    const Communicator& comm_;
    const Problem& problem_;
    const Provenance& run_;
    const RunFolder& folder_;
    Checkpoints& checkpoints_;
    std::vector<std::unique_ptr<Stage>> stages_;
    State state_;
    Json finished_ = Json::object();  // the summaries of the stages that are over
    std::string reached_;
    Stage* active_ = nullptr;
};

}  // namespace

std::string stage_reached(const Manifest& manifest) {
    const Json progress = Json::parse(manifest.progress);
    const std::string stage = progress.at("stage");
    // Between two stages the first one's particles are already freed, unless the second starts from them.
    return stage == "forward" && progress.at("cursor").is_null() ? "reverse" : stage;
}

Json run_stages(const Communicator& comm, const Problem& problem, const Provenance& run,
                const RunFolder& folder, Checkpoints& checkpoints, std::optional<Restored> restored) {
    Pipeline pipeline(comm, problem, run, folder, checkpoints);
    if (restored) pipeline.restore(std::move(*restored));
    return pipeline.run();
}

}  // namespace driftback
