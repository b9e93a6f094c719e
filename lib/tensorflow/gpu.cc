#include "gpu.h"

namespace spillway {

absl::Status install_gpu() {
    return absl::OkStatus();
}

} // namespace spillway
