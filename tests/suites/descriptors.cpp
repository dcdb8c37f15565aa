// A test whose child closes every descriptor, and gets their numbers again for a log of its own.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"

constexpr char LINE[] = "event=start\n";
constexpr int FIRST = 3, END = 64;

TEST(Child, KeepsALog) {
  launch(1);
  if (fork() == 0) {
    for (int file = FIRST; file < END; file++) close(file);
    for (int file = FIRST; file < END; file++) {
      if (write(open("log", O_WRONLY | O_CREAT | O_APPEND, 0600), LINE, sizeof LINE) < 0) _exit(1);
    }
    _exit(0);
  }
  struct stat log;
  ASSERT_TRUE(wait(nullptr) > 0 && stat("log", &log) == 0);
  unlink("log");
  EXPECT_EQ(log.st_size, (END - FIRST) * sizeof LINE);
}

TEST(Child, IsFollowedByAnother) { launch(2); }
