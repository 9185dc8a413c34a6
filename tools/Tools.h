// The main functions of the tools, which the Python extension holds too.

#ifndef HLOGPU_TOOLS_TOOLS_H
#define HLOGPU_TOOLS_TOOLS_H

namespace hlogpu {

int optMain(int argc, char **argv);
int runMain(int argc, char **argv);
int lspServerMain(int argc, char **argv);

} // namespace hlogpu

#endif // HLOGPU_TOOLS_TOOLS_H
