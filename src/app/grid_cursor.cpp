#include "app/grid_cursor.hpp"

#include <cmath>

namespace driftback {
namespace {

Json solution_json(const Solution& solution) {
    Json figures = Json::array();
    for (const auto& [value, scale, noise, reason, tails, margins, diverges] : solution.figures)
        figures.push_back({value, scale, noise, reason, tails, diverges});
    return {{"shape", solution.shape},
            {"steps", solution.steps},
            {"figures", figures},
            {"mass", solution.mass},
            {"min_density", solution.min_density},
            {"negative_mass", solution.negative_mass},
            {"edge_mass", solution.edge_mass},
            {"unused_options", solution.unused_options}};
}

/// JSON has null for a number that is not finite.
double number_in(const Json& json) {
    return json.is_null() ? HUGE_VAL : json.get<double>();
}

Solution solution_in(const Json& json) {
    Solution solution;
    solution.shape = json.at("shape").get<std::vector<int>>();
    solution.steps = json.at("steps");
    for (const Json& row : json.at("figures")) {
        Figure& figure =
            solution.figures.emplace_back(Figure{number_in(row[0]), number_in(row[1]), number_in(row[2])});
        figure.reason = row[3];
        for (int a = 0; a < most_grid_dimensions; ++a)
            figure.tails[a] = {number_in(row[4][a][0]), number_in(row[4][a][1])};
        figure.diverges = row[5];
    }
    solution.mass = json.at("mass");
    solution.min_density = json.at("min_density");
    solution.negative_mass = json.at("negative_mass");
    solution.edge_mass = json.at("edge_mass");
    solution.unused_options = json.at("unused_options");
    return solution;
}

Json sides_json(const std::vector<Interval>& sides) {
    Json list = Json::array();
    for (const auto& [low, high] : sides) list.push_back({low, high});
    return list;
}

std::vector<Interval> sides_in(const Json& list) {
    std::vector<Interval> sides;
    for (const Json& pair : list) sides.push_back({pair[0], pair[1]});
    return sides;
}

}  // namespace

Json json_of(const GridPass::Progress& progress) {
    const auto& [t, dt, steps, mass, time_inside, edges, edge_shares] = progress;
    return {{"t", t},
            {"dt", dt},
            {"steps", steps},
            {"mass", mass},
            {"time_inside", time_inside},
            {"edges", edges},
            {"edge_shares", edge_shares}};
}

GridPass::Progress pass_progress_in(const Json& json) {
    return {json.at("t"),           json.at("dt"),    json.at("steps"),      json.at("mass"),
            json.at("time_inside"), json.at("edges"), json.at("edge_shares")};
}

Json json_of(const GridJob& job) {
    return {{"role", job.role}, {"shape", job.shape}};
}

GridJob job_in(const Json& json) {
    return {json.at("role").get<GridJob::Role>(), json.at("shape").get<std::vector<int>>()};
}

Json json_of(const Refinement& refinement) {
    Json json = {{"levels", Json::array()},
                 {"boxes", refinement.boxes},
                 {"box_settled", refinement.box_settled},
                 {"last_box", sides_json(refinement.last_box)},
                 {"sufficient_box", sides_json(refinement.sufficient_box)},
                 {"vain_boxes", refinement.vain_boxes}};
    for (const Solution& level : refinement.levels) json["levels"].push_back(solution_json(level));
    if (refinement.shorter_steps) json["shorter_steps"] = solution_json(*refinement.shorter_steps);
    if (refinement.reported) json["reported"] = solution_json(*refinement.reported);
    if (refinement.backward) json["backward"] = *refinement.backward;
    return json;
}

Refinement refinement_in(const Json& json) {
    Refinement refinement;
    for (const Json& level : json.at("levels")) refinement.levels.push_back(solution_in(level));
    if (json.contains("shorter_steps")) refinement.shorter_steps = solution_in(json["shorter_steps"]);
    if (json.contains("reported")) refinement.reported = solution_in(json["reported"]);
    if (json.contains("backward")) refinement.backward = number_in(json["backward"]);
    refinement.boxes = json.at("boxes");
    refinement.box_settled = json.at("box_settled");
    refinement.last_box = sides_in(json.at("last_box"));
    refinement.sufficient_box = sides_in(json.at("sufficient_box"));
    refinement.vain_boxes = json.at("vain_boxes");
    return refinement;
}

Json migrated_grid_cursor(Json cursor, const Grid& grid, double t_end) {
    const int pass = cursor.at("pass");
    const Json fine = cursor.at("figures").at(1);
    Refinement refinement;
    refinement.box_settled = pass > 0;
    if (fine.contains("backward")) refinement.backward = number_in(fine["backward"]);
    cursor["refinement"] = json_of(refinement);
    Json& within = cursor.at("within");
    if (pass % 2 == 0) within = Json();
    if (!within.is_null()) {
        while (within["edges"].size() < most_grid_dimensions) within["edges"].push_back({0, 0});
        within["edge_shares"] = within["edges"];
    }
    cursor["job"] =
        json_of(GridJob{pass == 1 ? GridJob::Role::reported : GridJob::Role::backward, grid.shape()});
    cursor["passes"] = pass;
    if (pass < 2) return cursor;
    GridPass::Progress end{t_end, 0, fine.at("steps"), fine.at("mass")};
    if (fine.value("exit_time", Json()).is_number()) end.time_inside = fine["exit_time"];
    end.edges[0][0] = end.edge_shares[0][0] = fine.at("edge_mass");
    cursor["finished_forward"] = json_of(end);
    cursor["finished_forward"]["negative_mass"] = fine.at("negative_mass");
    return cursor;
}

}  // namespace driftback
