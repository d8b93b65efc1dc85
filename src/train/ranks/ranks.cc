#include "train/ranks/ranks.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "base/signals.h"

namespace gradus {
namespace {

/// Machines that were made from one image can have one name.
std::string host_identity() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return host_name() + " " + boot;
}

std::vector<int> numbers_in(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<int>(words), {}};
}

}  // namespace

Ranks::Ranks(std::shared_ptr<Communicator> all) : all_(std::move(all)), cpus_(cpu_budget()) {
  if (is_alone()) return;
  const std::vector<int> own = allowed_cpus();
  const std::vector<std::string> hosts = all_->gather(host_identity());
  const std::vector<std::string> cpus = all_->gather(fmt::to_string(fmt::join(own, " ")));
  std::vector<std::vector<int>> neighbours;
  std::vector<int> unused = allowed_cpus(getppid());
  for (int other = 0; other < size(); ++other) {
    if (hosts[other] != hosts[rank()]) continue;
    if (other < rank()) ++rank_on_host_;
    const std::vector<int>& theirs = neighbours.emplace_back(numbers_in(cpus[other]));
    std::erase_if(unused, [&](int cpu) { return std::ranges::binary_search(theirs, cpu); });
  }
  hosts_ = static_cast<int>(std::set(hosts.begin(), hosts.end()).size());
  on_host_ = static_cast<int>(neighbours.size());
  unused_cpus_ = static_cast<int>(unused.size());
  cpus_ = cpu_share(own, neighbours);
}

MemoryBudget Ranks::memory() const {
  const MemoryBudget whole = memory_budget();
  return on_host_ == 1 ? whole : MemoryBudget{whole.bytes / on_host_, "its share of " + whole.reason};
}

bool Ranks::any(bool holds) const {
  std::array count{holds ? 1.0 : 0.0};
  all_->sum(count);
  return count[0] > 0;
}

int64_t Ranks::least(int64_t own) const {
  for (const std::string& text : all_->gather(std::to_string(own)))
    own = std::min<int64_t>(own, std::stoll(text));
  return own;
}

MetricSums Ranks::sum(const MetricSums& own) const {
  std::array sums{own.loss, own.correct, static_cast<double>(own.examples), own.top5, own.penalty, own.cost};
  all_->sum(sums);
  return {sums[0], sums[1], static_cast<int64_t>(sums[2]), sums[3], sums[4], sums[5]};
}

std::string Ranks::from_leader(const std::string& text) const { return all_->gather(leads() ? text : "")[0]; }

void Ranks::copy_from_leader(const std::vector<Variable>& variables, Session& session) const {
  if (is_alone()) return;
  wait_for_all();
  for (const Variable variable : variables) {
    const Tensor value = leads() ? session.read(variable) : Tensor(variable.type());
    all_->broadcast(value.bytes());
    if (!leads()) session.write(variable, value);
  }
}

bool Ranks::agree_to_stop() const {
  if (!any(stop_requested())) return false;
  request_stop(static_cast<int>(least(stop_requested() ? stop_signal() : INT32_MAX)));
  return true;
}

}  // namespace gradus
