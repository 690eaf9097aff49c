#include "app/pipeline.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <utility>

#include "app/model_summary.hpp"
#include "app/notes.hpp"
#include "app/stage.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "dynamics/walls.hpp"
#include "model/draw.hpp"

namespace driftback {
namespace {

class Pipeline {
public:
    Pipeline(const Communicator& comm, const Problem& problem, const Provenance& run, RunFolder& folder,
             Checkpoints& checkpoints)
        : comm_(comm),
          problem_(problem),
          run_(run),
          folder_(folder),
          checkpoints_(checkpoints),
          stages_(make_stages(comm, problem, finished_)) {}

    void restore(Restored restored) {
        const Json progress = Json::parse(restored.manifest.progress);
        state_ = std::move(restored.state);
        finished_ = progress.at("finished");
        reached_ = progress.at("stage");
        for (const auto& stage : stages_) {
            if (stage->name() != reached_ || progress.at("cursor").is_null()) continue;
            stage->resume(state_, progress.at("cursor"));
            active_ = stage.get();
        }
        require_needs();
    }

    Json run() {
        Json summary = {{"format", summary_format}, {"version", run_.version}};
        if (problem_.has_data()) summary["data"] = data_summary(problem_);
        if (problem_.score && problem_.score->assessment) {
            summary["score"] = json_of(*problem_.score->assessment);
            summary["score"]["notes"] = score_notes(problem_);
        }
        if (problem_.linear) summary["sde"] = linear_summary(*problem_.linear);
        try {
            write_data_sample();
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
    /// Arrays are freed when no later stage needs them, so a changed deck may ask for one that is gone.
    void require_needs() const {
        std::vector<std::string> made;
        for (const auto& stage : stages_) {
            if (finished_.contains(stage->name())) continue;
            for (const std::string& array :
                 stage.get() == active_ ? std::vector<std::string>() : stage->needs()) {
                if (state_.contains(array) || std::ranges::contains(made, array)) continue;
                throw InputError(fmt::format(
                    "cannot resume, because [{}] now needs {}, which the checkpoint no longer holds",
                    stage->name(), array));
            }
            std::ranges::copy(stage->leaves(), std::back_inserter(made));
        }
    }

    void write_data_sample() const {
        const Count count = problem_.data_sample();
        if (count == 0 || !is_new(folder_.data_sample())) return;
        Field sample("data", problem_.precision, count, problem_.dimension(), comm_.owned(count));
        draw(problem_.data.law, {problem_.seed, Purpose::data_sample}, sample.owned(), sample);
        Points rows = sample.points(sample.owned());
        confine(problem_.confinement(), rows);
        sample.set_points(sample.owned().first, rows);
        write_as(folder_.data_sample(), Snapshot{"data", 0, 0, 0, sample}, count);
    }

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
        auto [summary, series, files] = stage.finish(state_);
        if (series) write_file(stage, folder_.series(stage.name()), std::move(*series));
        for (const auto& [name, contents] : files) write_file(stage, folder_.path() / name, contents);
        finished_[stage.name()] = std::move(summary);
        active_ = nullptr;
    }

    void write_file(const Stage& stage, const Path& path,
                    const std::variant<std::string, Labelled>& contents) const {
        if (const auto* arrays = std::get_if<Labelled>(&contents))
            return folder_.write(comm_, path,
                                 [&] { write_labelled(comm_, path, run_, stage.name(), *arrays); });
        folder_.write_text(comm_, path, [&](std::ostream& out) { out << std::get<std::string>(contents); });
    }

    /// A snapshot of either kind.
    void write_as(const Path& path, const auto&... contents) const {
        folder_.write(comm_, path, [&] { write_snapshot(comm_, path, run_, contents...); });
    }

    void free_all_but_needs_from(std::size_t index) {
        std::erase_if(state_, [&](const auto& entry) {
            return std::none_of(stages_.begin() + static_cast<std::ptrdiff_t>(index), stages_.end(),
                                [&](const auto& stage) { return stage->uses(entry.first); });
        });
        malloc_trim(0);  // some network libraries tell malloc to keep all that is freed
    }

    /// A resumed run passes again the snapshots that it wrote after its checkpoint. They are left as they
    /// are.
    void write_snapshot_if_due(const Stage& stage) {
        const AnySnapshot due = stage.snapshot(state_);
        if (const auto* particles = std::get_if<Snapshot>(&due);
            particles != nullptr &&
            (is_new(folder_.numbered(particles->stage, particles->index)) || stage.started_over())) {
            // Not every stage has `particles` of them.
            const Count total = particles->position.total();
            write_as(folder_.numbered(particles->stage, particles->index), *particles,
                     problem_.output_particles < problem_.particles
                         ? std::min(total, problem_.output_particles)
                         : total);
        }
        if (const auto* grid = std::get_if<GridSnapshot>(&due);
            grid != nullptr && is_new(folder_.numbered(grid->stage, grid->index))) {
            write_as(folder_.numbered(grid->stage, grid->index), *grid);
        }
    }

    bool is_new(const Path& path) const {
        bool written = false;
        comm_.on_root([&] { written = folder_.has_snapshot(path); });
        return !comm_.any(written);
    }

    Manifest manifest() const {
        const Json progress = {{"stage", reached_},
                               {"cursor", active_ != nullptr ? active_->cursor() : Json()},
                               {"finished", finished_}};
        return {run_, progress.dump(), active_ != nullptr ? active_->leaves()[0] : "", {}};
    }

    const Communicator& comm_;
    const Problem& problem_;
    const Provenance& run_;
    RunFolder& folder_;
    Checkpoints& checkpoints_;
    Json finished_ = Json::object();  // the summaries of the stages that are over
    std::vector<std::unique_ptr<Stage>> stages_;
    State state_;
    std::string reached_;
    Stage* active_ = nullptr;
};

}  // namespace

std::string stage_reached(const Manifest& manifest) {
    return Json::parse(manifest.progress).at("stage");
}

Json run_stages(const Communicator& comm, const Problem& problem, const Provenance& run, RunFolder& folder,
                Checkpoints& checkpoints, std::optional<Restored> restored) {
    Pipeline pipeline(comm, problem, run, folder, checkpoints);
    if (restored) pipeline.restore(std::move(*restored));
    return pipeline.run();
}

}  // namespace driftback
