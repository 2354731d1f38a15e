#pragma once

#include "harness/search/campaign.h"

namespace gpufuzz {

/// `gpufuzz --canary`: a search for a planted bug, which shows that a quiet campaign means
/// something. Unless `choice` plants one, it is the backend's first fault, or else its
/// carelessness. For a backend with neither, builtin stands in on the same kind of device.
/// Throws EnvironmentError unless the bug is caught.
int run_canary(const TargetChoice& choice, CampaignOptions options, Console& console);

}  // namespace gpufuzz
