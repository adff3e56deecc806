#include <csignal>
#include <new>

#include "commands.hpp"
#include "output.hpp"
#include "softneuro/error.hpp"

int main(int argc, char** argv) {
  using namespace softneuro::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then an ordinary write error
  try {
    dispatch({import_onnx_command(), run_command(), profile_command(), routines_command(), tune_command(),
              compare_command(), info_command(), plugins_command()},
             argc, argv);
    flush_results();
    return 0;
  } catch (const softneuro::UsageError& error) {
    print_error(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    print_error("out of memory");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return 1;
}
