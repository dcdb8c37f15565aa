// Holds as many GiB of device memory as its argument says, and exits.
#include <cstdlib>

#include "gpu.h"

int main(int, char** arguments) {
  uint64_t address;
  launch(1);
  cuMemAlloc_v2(&address, strtoull(arguments[1], nullptr, 10) << 30);
  synchronize();
}
