#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "app/json.hpp"
#include "app/run_folder.hpp"
#include "ensemble/frontier.hpp"

namespace driftback::test {
namespace {

RC_GTEST_PROP(Frontier, TracksEveryParticleThroughAnyChangeOfOwners, ()) {
    constexpr Count total = 40;
    std::vector<int> steps(total);
    std::vector<Frontier::Mark> marks = {{0, 0}};
    for (int goal = 1; goal <= 6; ++goal) {
        const int ranks = *rc::gen::inRange(1, 60);
        std::vector<Frontier::Mark> gathered;
        for (int rank = 0; rank < ranks; ++rank) {
            Frontier frontier(even_part(total, rank, ranks), marks);
            for (auto run = frontier.first_behind(goal); run && *rc::gen::inRange(0, 4) > 0;
                 run = frontier.first_behind(goal)) {
                const IdRange batch{run->ids.first, *rc::gen::inRange<Count>(1, run->ids.count + 1)};
                for (Count id = batch.first; id < batch.end(); ++id)
                    RC_ASSERT(std::exchange(steps[id], goal) == run->step);
                frontier.move(batch, goal);
            }
            for (const Frontier::Mark mark : frontier.marks()) gathered.push_back(mark);
        }
        marks = gathered;
    }
    std::vector<int> recorded;
    for (const auto [ids, step] : Frontier({0, total}, marks).runs())
        recorded.insert(recorded.end(), ids.count, step);
    RC_ASSERT(recorded == steps);
}

TEST(Summary, NeverHoldsNanAndJudgesByThreeCombinedErrors) {
    EXPECT_TRUE(is_withheld(json_of(Estimate{NAN, 1, {}})));
    EXPECT_TRUE(is_withheld(json_of(std::vector<double>{1, INFINITY})));
    const auto verdict = [](double value) {
        return json_of(Distance{{value, 0.3, {}}, {10, 0.4, {}}, 100, {}, {}, {}, true})["verdict"];
    };
    EXPECT_EQ(verdict(11.49), "at its floor");
    EXPECT_EQ(verdict(11.51), "above its floor");
    EXPECT_EQ(verdict(8.49), "below its floor");
}

TEST(RunFolder, ItsDefaultNameHoldsTheOverridesAndStaysInRuns) {
    EXPECT_EQ(RunFolder::default_path("a/ring.toml", {"seed=2", "measure="}), "runs/ring_seed=2_measure=");
    EXPECT_EQ(RunFolder::default_path("r.toml", {"data.path=../../x"}).parent_path(), "runs");
    EXPECT_NE(RunFolder::default_path("r.toml", {"a=[ 1]"}), RunFolder::default_path("r.toml", {"a=[-1]"}));
    const std::string many(300, '1');
    EXPECT_NE(RunFolder::default_path("r.toml", {many + "1"}),
              RunFolder::default_path("r.toml", {many + "2"}));
    EXPECT_LT(RunFolder::default_path("r.toml", {many}).string().size(), 255);
}

}  // namespace
}  // namespace driftback::test
