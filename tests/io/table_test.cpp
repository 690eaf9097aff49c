#include "io/table.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <functional>

#include "io/dates.hpp"
#include "support/scratch.hpp"

namespace driftback::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

class Tables : public WithFiles {
protected:
    Table read(const std::string& text, const Names& columns = {}, const std::string& weights = "") const {
        return read_table({file("t.csv", text), columns, weights});
    }

    std::string error(const std::string& text, const Names& columns = {},
                      const std::string& weights = "") const {
        return refusal([&] { read(text, columns, weights); });
    }
};

TEST_F(Tables, ReadTheSameHoweverTheyWereSaved) {
    for (const char* text : {
             "name,a,b\nu,1.5,-2\nv,3,4.25\n",
             "name,a,b\nu,1.5,-2\nv,3,4.25",
             "name;a;b\nu;1,5;-2\nv, w;3;4,25\n",
             "name\ta\tb\nu; t\t1.5\t-2\nv, w\t3\t4.25\n",
             "\xEF\xBB\xBF\"a\",\"b\",name\r\n1.5,\"-2\",\"u, \"\"x\"\"\"\r\n3,4.25,\"v\r\nw\"\r\n",
             "name,a,b\nu,\"1,5\",-2\nv,3,\"4,25\"\n",
             "name,a,b\ru,1.5,-2\rv,3,4.25\r",
             "\n\nname,a,b\n\nu,1.5,-2\n,,\n  \nv,3,4.25\n\n",
             "Field notes, spring 2024\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "Notes, spring, north, by boat\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "Field notes,,\n,,\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "Exported,2024\nname,a,b\nu,1.5,-2\nv,3,4.25\n",
             "sep=;\nname;a;b;\nu;1.5;-2;\nv;3;4.25;\n",
             "NAME, A , B\nu, +1.5 , −2\nv, 3e0, 4.25\n",
             ",a,b\n0,1.5,-2\n1,3,4.25\n",
             "Unnamed: 0,a,b\n0,1.5,-2\n1,3,4.25\n",
             "# a b\n1.5   -2\n 3 4.25 \n",
             "# a,b\n1.5,-2\n3,4.25\n",
             "a,b\n1.5,-2,\n3,4.25,\n",
             "name,a,b\nu,1.5,-2\n#old,999,999\nv,3,4.25\n# it's \"over\n",
             "# seed 42\n# a b\n# -------\n1.5 -2\n  # restart\n3 4.25\n# end of run\n",
             "#a\tb\n1.5\t-2\n3\t4.25\n",
             "# a b\n1.5,-2\n3,4.25\n",
             "% a b\n1.5 -2\n% 9 9\n3 4.25\n",
             "# p q\na b\n1.5 -2\n3 4.25\n",
             "#,a,b\n1,1.5,-2\n2,3,4.25\n",
             "who,a,b\n@u,1.5,-2\n#N/A,3,4.25\n",
             "who,a,b\n\"#u\",1.5,-2\n!v,3,4.25\n",
             "who,a,b\n#ff0000,1.5,-2\n% fat,3,4.25\n",
             "who;a;b\n#WERT!;1,5;-2\n#NV;3;4,25\n",
             "who a b\n@u 1.5 -2\nv 3 4.25\n",
             "a b\n 1.5D+00 -0.2d1\n 0.3D+01 4.25D0\n",
             "index,a,b\n7,1.5,-2\n2,3,4.25\n",
         }) {
        for (const Names& columns : {Names{"a", "b"}, Names{}}) {
            SCOPED_TRACE(text);
            const Table table = read(text, columns);
            EXPECT_THAT(table.cloud.points.values, ElementsAre(1.5, -2, 3, 4.25));
            EXPECT_THAT(table.names, ElementsAre(testing::StrCaseEq("a"), testing::StrCaseEq("b")));
            EXPECT_EQ(table.skipped, 0);
        }
    }
}

TEST_F(Tables, NeedNoHeaderAndMayHaveOneColumn) {
    EXPECT_THAT(read("1.5,-2\n3,4\n").names, ElementsAre("x", "y"));
    EXPECT_THAT(read("Title\n1.5,-2\n3,4\n", {"y"}).cloud.points.values, ElementsAre(-2, 4));
    EXPECT_THAT(read("My title\nlength\n1.5\n2\n").cloud.points.values, ElementsAre(1.5, 2));
    EXPECT_THAT(read("bill length\n1,5\n2,25\n", {"Bill Length"}).cloud.points.values,
                ElementsAre(1.5, 2.25));
    EXPECT_THAT(read("0,1\n0.5,2\n", {"1"}).cloud.points.values, ElementsAre(2));
}

TEST_F(Tables, SkipAndCountRowsWithAMissingValueInAChosenColumnOnly) {
    const Table table = read("a,b,w,c\n1,NA,1,0\n2,3,2,\n,4,1,0\n5,6,nan,0\n7,8,0.5,text\n", {"b", "a"}, "w");
    EXPECT_THAT(table.cloud.points.values, ElementsAre(3, 2, 8, 7));
    EXPECT_THAT(table.cloud.weights, ElementsAre(2, 0.5));
    EXPECT_EQ(table.skipped, 3);
}

TEST_F(Tables, NameTheLineAndTheCause) {
    EXPECT_THAT(error("n,a\n\"two\nlines\",1\n\nv,1.5 mm\nw,2\n", {"a"}),
                HasSubstr("t.csv, line 5: '1.5 mm' in column 'a' is not a number"));
    EXPECT_THAT(error("a,b\nabc,1\n2,3\n4,5\n"), HasSubstr("line 2: 'abc'"));
    EXPECT_THAT(error("a,b,c\nmm,kg,s\n1,2,3\n"), HasSubstr("line 2: 'mm'"));
    EXPECT_THAT(error("a,b\r\n1,2\r\n3,inf\r\n"), HasSubstr("line 3: column 'b' is infinite"));
    EXPECT_THAT(error("a,b\n1,2\n3,4,5\n6,7\n"),
                HasSubstr("line 3: the row that starts with '3' has 3 cells"));
    EXPECT_THAT(error("a,b\n1,2\n\"3,4\n6,7\n", {"a", "b"}),
                HasSubstr("line 3: a quote is opened and never closed"));
    EXPECT_THAT(error("a,w\n1,2\n3,-1\n", {"a"}, "w"), HasSubstr("line 3: the weight -1 is negative"));
    EXPECT_THAT(error("a,w\n1,0\n", {"a"}, "w"), HasSubstr("every weight is zero"));
    EXPECT_THAT(error("length,depth\n1,2\n", {"lenght"}), HasSubstr("the nearest is 'length'"));
    EXPECT_THAT(error("a,a\n1,2\n", {"a"}), HasSubstr("2 columns are named 'a'"));
    EXPECT_THAT(error("l\xE4nge,b\n1,2\n"), HasSubstr("not UTF-8"));
    EXPECT_THAT(error(std::string("a\0,\0b\0", 6)), HasSubstr("line 1: this has a NUL byte"));
    EXPECT_THAT(error("#red,1\n#blue,2\n"), HasSubstr("has only comments"));
    EXPECT_THAT(error("ITEM: TIMESTEP\n0\n"), HasSubstr("is a LAMMPS dump"));
    EXPECT_THAT(error(""), HasSubstr("is empty"));
    EXPECT_THAT(error("a,b\n", {"a"}), HasSubstr("has no rows"));
    EXPECT_THAT(error("a,b\nNA,1\n", {"a"}), HasSubstr("every row has a missing value"));
}

TEST_F(Tables, DoNotGuessWhereTwoReadingsArePlausible) {
    EXPECT_THAT(error("a\tb\n3,750\t1\n4,200\t2\n"),
                HasSubstr("line 2: '3,750' may have a decimal comma or a thousands separator"));
    EXPECT_THAT(read_table({file("t.csv", "a;b\n3,750;1\n"), {}, "", true}).cloud.points.values,
                ElementsAre(3.75, 1));
    EXPECT_THAT(error("a;b\n1,5;2\n1.234;2\n"), HasSubstr("line 3"));
    EXPECT_THAT(error("a;b\n1,5;3.750\n", {"b"}), HasSubstr("thousands"));
    EXPECT_THAT(error("a\n1,5\n2,25\n"), HasSubstr("one column with decimal commas"));
    EXPECT_THAT(read_table({file("t.csv", "1,5\n2,25\n"), {}, "", true}).cloud.points.values,
                ElementsAre(1.5, 2.25));
    EXPECT_THAT(error("country,2019,2020\nu,1,2\nv,3,4\n"), HasSubstr("may be a header"));
    EXPECT_THAT(error("0,1\n0.5,2\n"), HasSubstr("may be a header"));
    EXPECT_THAT(error("s,400,450\nA,0.1,0.2\nB,0.3,0.4\nC,1,0.5\n"),
                HasSubstr("line 1: this may be a header"));
    EXPECT_EQ(read("0 0\n0.1 0.2\n0.3 0.4\n1 0.5\n").cloud.points.size(), 4);
    EXPECT_THAT(read(",3,0.5\n0,1,2\n1,4,2\n").names, ElementsAre("3", "0.5"));
    EXPECT_THAT(error("0\n0.5\n2\n"), HasSubstr("line 1: this may be a header"));
    EXPECT_THAT(error("0,1\n71,-3\n64,8\n"), HasSubstr("line 1: this may be a header"));
    EXPECT_THAT(read("0,1\n71,-3\n", {"x", "y"}).cloud.points.values, ElementsAre(0, 1, 71, -3));
    for (const char* text : {"a;b\n4.100;830\n620;7.250\n", "a;b\n4.100;1.830\n", "a\tb\n4.100\t830\n"})
        EXPECT_THAT(error(text), HasSubstr("line 2: '4.100' may have a decimal point or a thousands"));
    EXPECT_THAT(read("a;b\n4.100;0.830\n").cloud.points.values, ElementsAre(4.1, 0.83));
    EXPECT_THAT(read("a,b\n4.100,830\n").cloud.points.values, ElementsAre(4.1, 830));
}

TEST_F(Tables, TakeNoNamesFromACommentThatIsNotAHeader) {
    for (const char* above : {"# seed 42\n", "# dt=0.1 T=5\n", "# units: nm\n", "# made by a tool\n",
                              "# two words\n@ title \"a, b\"\n@TYPE xy\n"}) {
        const Table table = read(std::string(above) + "1.5 -2\n3 4.25\n");
        EXPECT_THAT(table.names, ElementsAre("x", "y")) << above;
        EXPECT_THAT(table.cloud.points.values, ElementsAre(1.5, -2, 3, 4.25)) << above;
    }
    EXPECT_THAT(read("# two words\n1.5 2\n", {"y"}).cloud.points.values, ElementsAre(2));
    EXPECT_EQ(read("# a title\na,b\n1.5,2\n#3,4\n").description(),
              "1 row of a, b; skipped 1 row commented out; skipped 1 line of title or comment");
    EXPECT_THAT(read("#a,b\n1.5,2\n", {"#a"}).cloud.points.values, ElementsAre(1.5));
}

TEST_F(Tables, ReadFortransExponents) {
    EXPECT_THAT(read(" 1.5D+02\n-2.5-120\n 0.1+101\n").cloud.points.values,
                ElementsAre(150, -2.5e-120, 1e100));
    EXPECT_THAT(error("a\n1\n2\n3D4\n"), HasSubstr("'3D4' in column 'a' is not a number"));
}

TEST_F(Tables, RefuseARowOfTotals) {
    const std::string rows = "u,1.25,-2\nv,3,4.5\nw,7,NA\nx,2,0.5\ny,0,2\n";
    EXPECT_THAT(error("n,a,b\n" + rows + "TOTAL:,0,0\n"),
                HasSubstr("line 7: this seems to be a row of totals"));
    EXPECT_THAT(error("n,a,b\nMean,0,0\n" + rows), HasSubstr("line 2: this seems to be a row of totals"));
    EXPECT_THAT(error("n,a,b\n" + rows + "Gesamt,13.25,5\n"), HasSubstr("line 7: this seems"));
    EXPECT_THAT(error("a\n1.5\n2.25\n4\n1\n8.75\n"), HasSubstr("it holds the sums"));
    EXPECT_EQ(read("n,a,b\n" + rows + "#Total,13.25,5\n").cloud.points.size(), 4);
    EXPECT_THAT(error("n,a\nu,1\nTotal,1\nv,2\nTotal,2\n"), HasSubstr("line 3: this seems"));
    EXPECT_EQ(read("n,t\n1,5\n1,2\n2,7\n4,1\n8,3\n").cloud.points.size(), 5);
    EXPECT_EQ(read("grade,a\naverage,1\ngood,5\naverage,2\n").cloud.points.size(), 3);
    EXPECT_EQ(read("spin\n1\n-1\n1\n1\n").cloud.points.size(), 4);
}

/// A header, and then a row for each of 0, …, count − 1.
std::string rows_under(const std::string& header, int count, const std::function<std::string(int)>& row) {
    std::string text = header;
    for (int i = 0; i < count; ++i) text += row(i) + "\n";
    return text;
}

TEST_F(Tables, LeaveOutAColumnThatOnlyCountsTheRowsAndSaySo) {
    const auto counted = [](int i) { return std::to_string(i + 1) + ",0." + std::to_string(i % 7); };
    EXPECT_EQ(read(rows_under("Obs,a\n", 300, counted)).description(),
              "300 rows of a; left out Obs (counts the rows)");
    EXPECT_EQ(read(rows_under("", 9, counted)).columns(), "y; left out x (counts the rows)");
    EXPECT_EQ(read(rows_under(",0\n", 9, counted)).columns(), "0; left out column 1 (counts the rows)");
    EXPECT_EQ(read("index,0,1\n4,0.5,2\n9,3,4\n").columns(), "0, 1; left out index (counts the rows)");
    EXPECT_EQ(read(rows_under("Obs,a\n", 9, counted), {"obs"}).columns(), "Obs; left out a");
    EXPECT_EQ(read(rows_under("x,a\n", 9, counted)).columns(), "x, a");
    EXPECT_EQ(read(rows_under("bin,w\n", 9, counted), {}, "w").columns(), "bin");
    EXPECT_EQ(read(rows_under("day,a\n", 400, [&](int i) { return counted(i % 365); })).columns(), "day, a");
}

TEST_F(Tables, FindAColumnWhoseNumbersStartLate) {
    const auto row = [](int i) { return std::string(i < 700 ? "0.5,," : "0.25,2.5,"); };
    EXPECT_EQ(read(rows_under("a,b,c\n", 1000, row)).description(),
              "300 rows of a, b; left out c (empty); skipped 700 rows with a missing value");
}

TEST_F(Tables, TakeDatesAsDaysWhereAsked) {
    const auto days = [&](const std::string& rows) {
        return read_table({file("t.csv", "day,y\n" + rows), {"day", "y"}, "", false, "", false, 1});
    };
    const Table table = days("1970-01-02,1\n2000/03/01,1\n1969-12-31 18:00,1\n2024-02-29T07:00:00+01:00,1\n");
    EXPECT_THAT(table.cloud.points.columns(0, 1), ElementsAre(1, 11017, -0.25, 19782.25));
    EXPECT_THAT(table.dates, ElementsAre("day"));
    EXPECT_EQ(date_of_days(11017), "2000-03-01");
    EXPECT_EQ(date_of_days(*days_of_date("1969-12-31 18:00:01.25")), "1969-12-31T18:00:01.250000");
    for (const char* row : {"01/02/2024,1\n", "2023-02-29,1\n"})
        EXPECT_THAT(refusal([&] { days(row); }), HasSubstr("is not a number, or a date such as"));
    EXPECT_THAT(refusal([&] { days("2024-01-01,1\n7,1\n"); }),
                HasSubstr("line 3: '7' in column 'day' mixes"));
}

RC_GTEST_FIXTURE_PROP(Tables, AnyTextIsReadOrRefusedCleanly, ()) {
    const Names pieces = {"1",  "2.5", "3,5", "a",  "b", ",", ";", "\t", " ", "\n",
                          "\n", "\r",  "\"",  "NA", "#", "-", "0", "@",  "%"};
    std::string text;
    for (const std::string& piece : *rc::gen::container<Names>(rc::gen::elementOf(pieces))) text += piece;
    for (const Names& columns : {Names{"a"}, Names{}}) {
        refusal([&] {
            const Table table = read(text, columns);
            RC_ASSERT(table.cloud.points.size() == std::ssize(table.cloud.weights));
            RC_ASSERT(table.cloud.points.size() > 0);
        });
    }
}

}  // namespace
}  // namespace driftback::test
