//===- Main.cpp - The `main` of each tool ---------------------------------===//

extern "C" int QOPS_TOOL_MAIN(int argc, char **argv);

int main(int argc, char **argv) { return QOPS_TOOL_MAIN(argc, argv); }
