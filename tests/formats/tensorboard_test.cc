#include <sys/resource.h>

#include <csignal>

#include "formats/tensorboard/event_files.h"
#include "formats/tensorboard/node_paths.h"
#include "formats/tfrecord.h"
#include "graph/graph_data.h"
#include "support/support.h"

namespace gradus::test {
namespace {

std::vector<std::string> records_in(const fs::path& file) {
  RecordReader reader(file);
  std::vector<std::string> records;
  while (const std::optional<std::string> record = reader.next()) records.push_back(*record);
  return records;
}

/// By name, as TensorBoard reads them.
std::vector<fs::path> sorted_files(const fs::path& folder) {
  std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::ranges::sort(files);
  return files;
}

/// In each file, after the one that opens it.
std::vector<size_t> event_counts(const fs::path& folder) {
  std::vector<size_t> counts;
  for (const fs::path& file : sorted_files(folder)) counts.push_back(records_in(file).size() - 1);
  return counts;
}

void log_steps(const fs::path& folder, int first, int last) {
  EventWriter writer(folder);
  for (int step = first; step <= last; ++step) writer.scalar("loss", 1, step);
}

std::string path_of(Value value) { return node_paths(value.graph())[GraphData::id(value)]; }

TEST(TfRecord, ReadingStopsForGoodAtAnyDamagedByte) {
  const TemporaryFolder folder;
  const std::string first = frame_record("");
  const std::string second = frame_record("second");
  const std::string sound = first + second + frame_record("third");
  EXPECT_THAT(records_in(folder.write("a", sound)), ElementsAre("", "second", "third"));
  for (size_t at = first.size(); at < first.size() + second.size(); ++at) {
    std::string damaged = sound;
    damaged[at] ^= 1;
    RecordReader reader(folder.write("a", damaged));
    EXPECT_EQ(reader.next(), "");
    EXPECT_FALSE(reader.next() || reader.next());
    EXPECT_EQ(reader.position(), std::ssize(first));
  }
}

TEST(EventWriter, FlushPutsEventsIntoTheFile) {
  const TemporaryFolder folder;
  EventWriter writer(folder.path() / "new/folder");
  writer.scalar("loss", 0.5, 1);
  writer.flush();
  EXPECT_THAT(event_counts(folder.path() / "new/folder"), ElementsAre(1));
}

TEST(EventWriter, ANewFileIsReadLastEvenIfTheClockWentBack) {
  const TemporaryFolder folder;
  folder.write("events.out.tfevents.9000000000.zz", frame_record(""));
  log_steps(folder.path(), 1, 2);
  log_steps(folder.path(), 3, 3);
  EXPECT_THAT(event_counts(folder.path()), ElementsAre(0, 2, 1));
}

TEST(EventWriter, AFailedFlushLeavesNoTornEventAndCanBeRepeated) {
  const TemporaryFolder folder;
  EventWriter writer(folder.path());
  writer.scalar(std::string(1000, 'x'), 0.5, 1);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{500, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(writer.flush(), std::runtime_error);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  writer.flush();
  EXPECT_THAT(event_counts(folder.path()), ElementsAre(1));
}

TEST(EventWriter, RefusesAnEmptyTagAndAFileForAFolder) {
  const TemporaryFolder folder;
  EXPECT_THAT(error_of([&] { EventWriter(folder.path()).scalar("", 1, 1); }),
              HasSubstr("tag cannot be empty"));
  EXPECT_THAT(error_of([&] { EventWriter{folder.write("a", "")}; }), HasSubstr("cannot be used as a folder"));
}

TEST(RemoveEventsAfter, CutsEachEventFileAndNothingElse) {
  const TemporaryFolder folder;
  log_steps(folder.path(), 1, 3);
  log_steps(folder.path(), 4, 6);
  log_steps(folder.path(), 7, 9);
  remove_events_after(folder.path(), 5);
  EXPECT_THAT(event_counts(folder.path()), ElementsAre(3, 2, 0));
  const fs::path notes = folder.write("notes.txt", "mine");
  remove_events_after(folder.path(), -1);
  remove_events_after(folder.path() / "missing", 5);
  EXPECT_THAT(sorted_files(folder.path()), ElementsAre(notes));
}

TEST(RemoveEventsAfter, DropsATailThatIsTornAnywhere) {
  const TemporaryFolder folder;
  log_steps(folder.path(), 1, 2);
  const fs::path file = sorted_files(folder.path())[0];
  const std::string whole = read_file(file);
  const size_t last = whole.size() - frame_record(records_in(file).back()).size();
  for (size_t size = last; size < whole.size(); ++size) {
    folder.write(file.filename(), whole.substr(0, size));
    remove_events_after(folder.path(), 2);
    EXPECT_EQ(read_file(file), whole.substr(0, last));
  }
}

TEST(NodePaths, FollowTheScopesOfTheVariables) {
  const Graph graph;
  const Value x = graph.placeholder("x", {f32, {kBatch, 4}});
  const auto block = [&](const Scope& s) {
    const Value normal = batch_norm(s["block"]["norm"], dense(s["block"]["in"], x, {.features = 4}));
    const Value hidden = relu(normal);
    return Values{normal, hidden, mean(square(dense(s["head"], hidden, {.features = 2})))};
  };
  const Scope scope(graph, {.training = true});
  const Values training = block(scope);
  const Values evaluation = block(Scope(graph));
  const optim::Updates gradients = optim::gradients(training[2], scope.parameters());
  const Effect update = optim::apply(optim::sgd(0.1), gradients);
  const Value check = optim::global_norm(gradients) + training[2];

  using testing::StartsWith;
  EXPECT_EQ(path_of(x), "x");
  EXPECT_EQ(path_of(gradients[0].parameter), "block/in/weight");
  EXPECT_THAT(path_of(training[0]), StartsWith("block/norm/add"));
  EXPECT_EQ(path_of(training[1]), "block/relu");
  EXPECT_THAT(path_of(training[2]), StartsWith("loss/"));
  EXPECT_EQ(path_of(evaluation[1]), "evaluation/block/relu");
  EXPECT_THAT(path_of(gradients[0].value), StartsWith("gradients/block/in/matmul"));
  EXPECT_THAT(path_of(gradients.back().value), StartsWith("gradients/head/"));
  EXPECT_THAT(path_of(update.assignments.back().value), StartsWith("optimizer/head/add"));
  EXPECT_THAT(path_of(check), StartsWith("optimizer/"));
}

TEST(NodePaths, AOneInAFormulaStartsNoGradients) {
  const Graph graph;
  const Value w = graph.variable("w", {f32, {3}}, init::ones());
  const Value y = (1 - sum(w)) * (1 / sum(w * ones_like(w))) * w;
  EXPECT_THAT(node_paths(y.graph()), testing::Each(testing::Not(HasSubstr("gradients"))));
  EXPECT_THAT(node_paths(Graph()), testing::IsEmpty());
}

}  // namespace
}  // namespace gradus::test
