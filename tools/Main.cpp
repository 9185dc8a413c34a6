#include "Tools.h"

int main(int argc, char **argv) { return hlogpu::HLOGPU_MAIN(argc, argv); }
