#include "train/step/decoding_plan.h"

#include <algorithm>

namespace gradus {

DecodingPlan::DecodingPlan(std::initializer_list<const Loader*> loaders, int thread_count, int64_t limit)
    : threads(thread_count) {
  for (const Loader* loader : loaders)  // A still larger picture must make do with what the plan leaves.
    largest =
        std::max(largest, sample_decoding_bytes(loader->split(), loader->options().transforms, limit / 4));
  allowance = threads * largest <= limit / 2 ? largest : 0;
}

void DecodingPlan::grant(DecodeBudget& budget, int64_t spare) const {
  budget.divide(threads, allowance, std::max<int64_t>(spare, 0) + bytes() - threads * allowance);
}

}  // namespace gradus
