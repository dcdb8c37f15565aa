// Serves as many requests as its argument says, each in a range with its number in the name.
#include <nvtx3/nvToolsExt.h>

#include <string>

#include "gpu.h"

int main(int, char** arguments) {
  for (int number = 0, count = std::stoi(arguments[1]); number < count; number++) {
    nvtxRangePushA(("request " + std::to_string(number)).c_str());
    nvtxRangePushA("forward"), launch(2), nvtxRangePop();
    launch(1);
    nvtxRangePop();
  }
  synchronize();
}
