#include "lakefeed/cli/app.h"

int main(int argc, char** argv) { return lakefeed::cli::Main(argc, argv); }
