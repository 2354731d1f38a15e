#pragma once

#include "harness/campaign/campaign.h"

namespace gpufuzz {

/// `gpufuzz selftest`: one campaign for each fault that the backend has, or that `choice` names,
/// and one without. `options.time` bounds the search for each fault.
int run_selftest(const TargetChoice& choice, const CampaignOptions& options, Console& console);

}  // namespace gpufuzz
